# Writes r_figures.json: R's model matrices of a made-up table, and its fits to real ones. Run it from this folder.
suppressMessages({library(MASS); library(splines); library(jsonlite)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
set.seed(1)

made <- expand.grid(a = c("p", "q", "r"), b = c("u", "v"), g = c("k", "l", "m"), stringsAsFactors = FALSE)
made$x <- round(runif(18, 1, 9), 1)
made$z <- round(rnorm(18), 2)
new <- transform(made[c(2, 9, 16), ], x = c(0.2, 4.4, 13), z = c(-4, 0.1, 3))

random_terms <- function(depth) {
  if (depth == 0) return(sample(c("a", "b", "g", "x", "z", "log(x)", "poly(z, 2)"), 1))
  operator <- sample(c("+", "+", "*", ":", "/", "-", "%in%", "^"), 1)
  if (operator == "^") return(sprintf("(%s)^2", random_terms(depth - 1)))
  layout <- sample(c("(%s) %s (%s)", "%s %s %s"), 1)
  if (operator == "-") layout <- "(%s + a) %s b:(%s)"
  sprintf(layout, random_terms(depth - 1), operator, random_terms(sample(depth, 1) - 1))
}
formulas <- c(
  "a * b", "a:b", "a / b", "b:a + a", "0 + a * b", "a:x - 1", "0 + x + a:x", "a * b * g - a:b:g", "(a + b + x)^3",
  "(a + b) / g", "a / (b + x)", "x:z + a:b:x", ".", ".^2 - x:z", ". - g + I(x^2)", "-1 + a + 1", "a:b + a:g",
  "log(x) + log2(x) + log10(x) + log1p(x) + exp(z) + sqrt(x) + abs(z) + log(x, 3)",
  "I(-x^2) + I(x^-1) + I(2^-z^2) + I(x - z - 1) + I(x/z * 2) + I(0.001 * (x + z)) + I(x * -z)",
  "poly(x, 5)", "poly(x, degree = 3, raw = TRUE)", "poly(log(x), 2):a", "poly(x, 2) * poly(z, 2)", "ns(x, 1)",
  "ns(x, 2)", "ns(x, 4)", "ns(z, df = 7)", "b * ns(x, 3)", "ns(x, knots = c(3, 5.5), Boundary.knots = c(2, 8))",
  paste0(replicate(60, random_terms(3)), c("", "", " - 1"))
)
matrices <- lapply(formulas, function(text) {
  frame <- model.frame(as.formula(paste("~", text)), made)
  terms <- terms(frame)
  X <- model.matrix(terms, frame)
  later <- model.matrix(terms, model.frame(terms, new, xlev = .getXlevels(terms, frame)))
  # One mixture of the rows stands for each column.
  list(
    formula = text, names = I(colnames(X)), terms = I(attr(terms, "term.labels")), owners = I(attr(X, "assign")),
    sums = I(unname(colSums(X * sqrt(1:18)))), new_sums = I(unname(colSums(later * sqrt(1:3))))
  )
})

tight <- glm.control(epsilon = 1e-14, maxit = 200)
fit <- function(package, table, formula, family = NULL, r_formula = formula) {
  d <- as.data.frame(get(table))
  d[] <- lapply(d, function(column) if (is.numeric(column)) column else factor(as.character(column)))
  r_formula <- as.formula(r_formula)
  model <- if (is.null(family)) lm(r_formula, d) else glm(r_formula, family, d, control = tight)
  found <- coef(summary(model))
  list(
    package = package, table = table, formula = formula, family = family, estimate = I(unname(found[, 1])),
    std_error = I(unname(found[, 2])), p_value = I(unname(found[, 4])), aic = AIC(model),
    r2 = summary(model)$r.squared, fitted = unname(head(fitted(model), 5))
  )
}
fits <- list(
  fit("datasets", "warpbreaks", "breaks ~ wool * tension"),
  fit("datasets", "warpbreaks", "log(breaks) ~ wool / tension - 1"),
  fit("datasets", "warpbreaks", "breaks ~ 1"),
  fit("datasets", "warpbreaks", "breaks ~ wool * C(tension, reference = 'M')",
      r_formula = "breaks ~ wool * relevel(tension, 'M')"),
  fit("datasets", "npk", "yield ~ C(block) + C(N) * C(P) * C(K)", r_formula = "yield ~ block + N * P * K"),
  fit("datasets", "mtcars", "I(100 / mpg) ~ poly(hp, 3) + ns(wt, 4) + C(cyl):qsec",
      r_formula = "I(100 / mpg) ~ poly(hp, 3) + ns(wt, 4) + factor(cyl):qsec"),
  fit("datasets", "iris", "Sepal.Length ~ .^2"),
  fit("datasets", "trees", "log(Volume) ~ log(Girth) + offset(log(Height))"),
  fit("datasets", "warpbreaks", "breaks ~ wool * tension", "poisson"),
  fit("MASS", "Insurance", "Claims ~ Group + Age + offset(log(Holders))", "poisson"),
  fit("MASS", "birthwt", "low ~ C(race) * smoke + ns(lwt, 3) + I(ptl > 0)", "binomial",
      "low ~ factor(race) * smoke + ns(lwt, 3) + I(ptl > 0)"),
  fit("MASS", "birthwt", "low ~ smoke + offset(-lwt / 100)", "binomial")
)
write_json(
  list(made = made, new = new, matrices = matrices, fits = fits), "r_figures.json",
  digits = I(11), auto_unbox = TRUE, null = "null", dataframe = "columns"
)
