pub mod tree_shapley;
