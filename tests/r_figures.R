# Writes r_figures.json: R's answers on two tables that several folders of tests share. Run it from this folder.
suppressMessages({library(glmnet); library(leaps); library(rpart); library(pROC); library(sandwich); library(jsonlite)})
workers <- transform(carData::Mroz, lfp = as.integer(lfp == "yes"))
tight <- glm.control(epsilon = 1e-14)

coefficients_and_fit <- function(model) {
  tests <- coef(summary(model))
  list(estimate = tests[, 1], std_error = tests[, 2], p_value = tests[, 4], deviance = deviance(model),
       log_likelihood = c(logLik(model)), aic = AIC(model), bic = BIC(model))
}
lasso <- function(model, family, penalties) {
  found <- glmnet(model.matrix(model)[, -1], model$model[[1]], family, lambda = penalties, thresh = 1e-16)
  list(alpha = penalties, coefs = unname(t(as.matrix(coef(found)))))
}

logistic <- glm(lfp ~ ., binomial, workers, control = tight)
# glm takes its errors from the iterate before the last, so it starts again from its own answer.
logistic <- update(logistic, start = coef(logistic))
dose <- MASS::dose.p(glm(lfp ~ inc, binomial, workers, control = tight))
linear <- lm(Fertility ~ ., swiss)
subsets <- summary(regsubsets(Fertility ~ ., swiss))
pruning <- rpart(Fertility ~ ., swiss, cp = 0, xval = 0, minbucket = 5, minsplit = 10)$cptable

figures <- list(
  workers_logistic = coefficients_and_fit(logistic),
  workers_auc_delong = c(ci.auc(roc(workers$lfp, fitted(logistic), quiet = TRUE))),
  workers_income_at_half = list(estimate = c(dose)[[1]], std_error = c(attr(dose, "SE"))),
  workers_backward_aic = labels(terms(step(update(logistic, start = NULL), trace = 0))),
  workers_lasso = lasso(logistic, "binomial", c(0.1, 0.03, 0.01, 0.001)),
  swiss_least_squares = c(coefficients_and_fit(linear), list(
    sigma = sigma(linear), r2 = summary(linear)$r.squared, hc3 = sqrt(diag(vcovHC(linear, "HC3"))),
    first_row_interval = predict(linear, swiss[1, ], interval = "prediction")[2:3])),
  swiss_lasso = lasso(linear, "gaussian", c(6, 2, 0.5, 0.05)),
  swiss_best_subsets = list(rss = subsets$rss, columns = apply(subsets$which[, -1], 1, function(is_in) I(names(which(is_in))))),
  swiss_pruning_min_leaf_5 = list(leaves = pruning[, "nsplit"] + 1, relative_rss = pruning[, "rel error"])
)
lines <- sapply(names(figures), function(name) paste0('"', name, '": ', toJSON(figures[[name]], digits = I(13), auto_unbox = TRUE)))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "r_figures.json")
