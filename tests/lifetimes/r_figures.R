# Writes r_figures.json: what R's survival package answers on MASS's motors and on lung. Run it from this folder.
suppressMessages({library(survival); library(jsonlite)})
tight <- survreg.control(rel.tolerance = 1e-13, maxiter = 100)
motors <- MASS::motors
lung <- transform(na.omit(lung[c("inst", "time", "status", "age", "sex", "ph.ecog")]), sex = c("m", "f")[sex])
lung <- transform(lung, ecog = paste0("e", pmin(ph.ecog, 2)), count = 1 + age %% 3, months = ceiling(time / 30))
# As if the patients were seen every 100 days, except those who died after day 600.
lung <- transform(lung, low = ifelse(status == 2 & time <= 600, 100 * ceiling(time / 100) - 100, time))
lung <- transform(lung, high = ifelse(status == 1, NA, ifelse(time <= 600, low + 100, time)))
r_names <- c(weibull = "weibull", lognormal = "lognormal", loglogistic = "loglogistic", exponential = "exponential", normal = "gaussian")

of_survreg <- function(fit, new) list(
  coef = unname(coef(fit)), errors = unname(sqrt(diag(vcov(fit)))), scale = fit$scale, log_likelihoods = fit$loglik, aic = AIC(fit),
  b10 = unname(predict(fit, new, type = "quantile", p = 0.1)), median = unname(predict(fit, new, type = "quantile", p = 0.5))
)
each <- function(make) lapply(r_names, make)
out <- list(
  motors = each(function(d) of_survreg(survreg(Surv(time, cens) ~ temp, motors, dist = d, control = tight), data.frame(temp = 130))),
  arrhenius = each(function(d) of_survreg(survreg(Surv(time, cens) ~ I(1 / (temp + 273.15)), motors, dist = d, control = tight), data.frame(temp = 130))),
  lung = each(function(d) of_survreg(survreg(Surv(time, status) ~ age + sex + ecog, lung, dist = d, control = tight), lung[1, ])),
  counts = each(function(d) of_survreg(survreg(Surv(time, status) ~ age + sex + ecog, lung, weights = count, dist = d, control = tight), lung[1, ])),
  no_terms = each(function(d) of_survreg(survreg(Surv(time, status) ~ 1, lung, dist = d, control = tight), lung[1, ])),
  intervals = each(function(d) of_survreg(
    survreg(Surv(ifelse(low == 0, NA, low), high, type = "interval2") ~ age + sex + ecog, lung, dist = d, control = tight), lung[1, ]
  ))
)
fit <- survreg(Surv(time, status) ~ age + sex + ecog, lung, cluster = inst, control = tight)
out$weibull_clustered <- unname(sqrt(diag(vcov(fit))))

of_coxph <- function(formula, ties) {
  fit <- coxph(formula, lung, ties = ties, eps = 1e-11, model = TRUE)
  curves <- lapply(c(1, 7), function(row) survfit(fit, lung[row, ]))
  at <- lapply(curves, summary, times = quantile(fit$y[, 1], c(0.1, 0.5, 0.9)))
  failed <- which(lung$status == 2)
  # R lists these by stratum and time.
  strata <- if (is.null(fit$xlevels[["strata(sex)"]])) 0 * failed else lung$sex[failed]
  by_row <- function(kind) unname(head(residuals(fit, kind)[order(order(strata, fit$y[failed, 1])), ], 4))
  list(
    coef = unname(coef(fit)), errors = unname(sqrt(diag(vcov(fit)))), log_likelihoods = fit$loglik, score = fit$score, bic = BIC(fit),
    concordance = unname(fit$concordance["concordance"]),
    zph = sapply(c("km", "rank", "identity", "log"), function(scale) unname(cox.zph(fit, scale)$table[, "chisq"]), simplify = FALSE),
    residuals = c(
      sapply(c("martingale", "deviance", "score", "dfbeta"), function(kind) unname(head(residuals(fit, kind), 4)), simplify = FALSE),
      list(schoenfeld = by_row("schoenfeld"), scaled_schoenfeld = by_row("scaledsch"))
    ),
    times = at[[1]]$time, survival = lapply(at, function(s) cbind(s$surv, s$lower, s$upper)),
    b30 = lapply(curves, function(curve) unname(unlist(quantile(curve, 0.3)))),
    clustered = unname(sqrt(diag(vcov(coxph(formula, lung, ties = ties, cluster = inst, eps = 1e-11))))),
    robust = unname(sqrt(diag(vcov(coxph(formula, lung, ties = ties, robust = TRUE, eps = 1e-11)))))
  )
}
out$cox <- list(
  plain = of_coxph(Surv(time, status) ~ age + sex + ecog, "efron"),
  tied = of_coxph(Surv(months, status) ~ age + sex + ecog, "efron"),
  breslow = of_coxph(Surv(months, status) ~ age + sex + ecog, "breslow"),
  strata = of_coxph(Surv(months, status) ~ age + strata(sex) + ecog, "efron")
)
out$cox_weighted <- unname(coef(coxph(Surv(months, status) ~ age + sex + ecog, lung, weights = count, eps = 1e-11)))

out$survfit <- sapply(c("log", "log-log", "plain"), simplify = FALSE, function(band) {
  fit <- survfit(Surv(time, status) ~ ecog, lung, conf.type = band)
  s <- summary(fit, times = c(3, 100, 365, 700))
  list(at = cbind(s$n.risk, s$surv, s$std.err, s$lower, s$upper), medians = unname(do.call(cbind, quantile(fit, 0.5))))
})
test <- survdiff(Surv(time, status) ~ ecog, lung)
out$survdiff <- list(observed = test$obs, expected = test$exp, statistic = test$chisq, p_value = test$pvalue)

lines <- sapply(names(out), function(name) sprintf('"%s": %s', name, toJSON(out[[name]], digits = I(10), auto_unbox = TRUE, na = "null")))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "r_figures.json")
