# Writes r_figures.json: what R answers on the tables of MASS. Run it from this folder.
suppressMessages({library(MASS); library(statmod); library(jsonlite)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
tight <- glm.control(epsilon = 1e-15, maxit = 200)

# statmod has no density, so this sums over the number of gamma amounts, at the dispersion that glm's AIC uses.
tweedie_aic <- function(fit, p) {
  phi <- deviance(fit) / length(fit$y)
  density <- function(y, mu) {
    rate <- mu^(2 - p) / (phi * (2 - p))
    if (y == 0) return(exp(-rate))
    sum(dpois(1:2000, rate) * dgamma(y, 1:2000 * (2 - p) / (p - 1), scale = phi * (p - 1) * mu^(p - 1)))
  }
  2 * (fit$rank + 1) - 2 * sum(log(mapply(density, fit$y, fitted(fit))))
}

figures <- function(table, y, columns, family, link, role = NULL, shape = NULL) {
  d <- get(table)
  X <- lapply(d[columns], function(column) if (is.numeric(column)) column else factor(as.character(column)))
  X <- model.matrix(~., as.data.frame(X))
  target <- if (is.null(role$trials)) d[[y]] else cbind(d[[y]], d[[role$trials]] - d[[y]])
  shift <- if (is.null(role$exposure)) NULL else log(d[[role$exposure]])
  weights <- if (is.null(role$sample_weight)) NULL else d[[role$sample_weight]]
  terms <- X[, -1]
  fit_from <- function(start) {
    if (family == "negative_binomial" && is.null(shape)) {
      if (is.null(shift)) shift <- numeric(nrow(d))
      return(eval(bquote(glm.nb(target ~ terms + offset(shift), start = start, link = .(link),
                                control = glm.control(epsilon = 1e-13, maxit = 200)))))
    }
    made <- switch(family,
      gaussian = gaussian(link), binomial = binomial(link), poisson = poisson(link), gamma = Gamma(link),
      negative_binomial = negative.binomial(shape$theta, link),
      tweedie = tweedie(shape$power, c(identity = 1, log = 0, inverse = -1)[[link]]))
    glm(target ~ terms, made, offset = shift, weights = weights, start = start, control = tight)
  }
  level <- if (is.null(role$trials)) mean(d[[y]]) else sum(d[[y]]) / sum(d[[role$trials]])
  constant <- c(make.link(link)$linkfun(level), 0 * X[1, -1])
  fit <- tryCatch(suppressWarnings(fit_from(NULL)), error = function(invalid) list(coefficients = constant))
  # glm stops on the deviance, which settles long before the coefficients do.
  for (again in 1:30) fit <- suppressWarnings(fit_from(fit$coefficients))
  dispersion <- sum(residuals(fit, "pearson")^2) / fit$df.residual
  aic <- if (family == "tweedie") tweedie_aic(fit, shape$power) else AIC(fit)
  list(
    table = table, y = y, columns = I(columns), settings = c(list(family = family, link = link), shape), roles = role,
    estimate = unname(coef(fit)), unit_error = unname(sqrt(diag(summary(fit, dispersion = 1)$cov.unscaled))),
    deviance = deviance(fit), null_deviance = fit$null.deviance, dispersion = dispersion, aic = aic,
    theta = fit$theta, leverage = unname(hatvalues(fit)[1:3]), fitted = unname(fitted(fit)[1:3]))
}

cases <- list()
add <- function(links, ...) for (link in links) cases[[length(cases) + 1]] <<- figures(link = link, ...)
car <- c("Horsepower", "Weight", "Origin")
pupil <- c("Eth", "Sex", "Age", "Lrn")
holders <- list(exposure = "Holders")
add(c("logit", "probit", "cloglog"), "menarche", "Menarche", "Age", "binomial", role = list(trials = "Total"))
add(c("logit", "probit", "cloglog", "log", "identity"), "snails", "Deaths", "Species", "binomial", role = list(trials = "N"))
add(c("logit", "probit", "cloglog", "log"), "birthwt", "low", c("smoke", "ui", "age"), "binomial")
add("log", "Insurance", "Claims", c("District", "Group", "Age"), "poisson", role = holders)
add(c("log", "identity", "inverse"), "quine", "Days", pupil, "poisson")
add(c("log", "identity", "inverse"), "quine", "Days", pupil, "negative_binomial")
add("log", "quine", "Days", pupil, "negative_binomial", shape = list(theta = 2))
add("log", "Insurance", "Claims", "Group", "negative_binomial", role = holders)
add(c("log", "inverse", "identity"), "Cars93", "Price", car, "gamma")
add("log", "Cars93", "Price", car, "gamma", role = list(exposure = "Passengers"))
add(c("identity", "log", "inverse"), "Cars93", "Price", car, "gaussian")
add("log", "Cars93", "Price", car, "gaussian", role = list(sample_weight = "Passengers"))
add(c("log", "identity", "inverse"), "quine", "Days", pupil, "tweedie", shape = list(power = 1.5))
add("log", "Insurance", "Claims", c("Group", "Age"), "tweedie", role = holders, shape = list(power = 1.1))
add("log", "Cars93", "Price", car, "tweedie", shape = list(power = 1.9))

lines <- sapply(cases, function(case) toJSON(Filter(Negate(is.null), case), digits = I(11), auto_unbox = TRUE))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "r_figures.json")
