# Writes r_figures.json: what quantreg's rq answers. Run it from this folder.
suppressMessages({library(quantreg); library(jsonlite)})
data(engel)
boston <- MASS::Boston
figures <- function(table, formula, quantile, weights = NULL) {
  d <- get(table)
  d$w <- if (is.null(weights)) 1 else d[[weights]]
  m <- if (is.null(weights)) rq(as.formula(formula), quantile, d) else rq(as.formula(formula), quantile, d, weights = w)
  errors <- lapply(c(nid = "nid", iid = "iid", ker = "ker"), function(se) unname(coef(suppressWarnings(summary(m, se = se)))[, 2]))
  list(table = table, formula = formula, quantile = quantile, weights = weights, estimate = unname(coef(m)), std_error = errors,
       p_value = unname(coef(suppressWarnings(summary(m, se = "nid")))[, 4]), loss = m$rho, aic = AIC(m)[1])
}
cases <- list(
  figures("engel", "foodexp ~ income", 0.5), figures("engel", "foodexp ~ income", 0.9), figures("engel", "foodexp ~ income", 0.1),
  figures("boston", "medv ~ crim + rm + lstat + nox", 0.25), figures("boston", "medv ~ crim + rm + lstat + nox", 0.75, "dis"),
  figures("engel", "foodexp ~ 0 + income", 0.3)
)
lines <- sapply(cases, function(case) toJSON(Filter(Negate(is.null), case), digits = I(11), auto_unbox = TRUE))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "r_figures.json")
