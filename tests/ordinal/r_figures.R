# Writes r_figures.json: what MASS's polr and ordinal's clm answer. Run it from this folder.
suppressMessages({library(MASS); library(ordinal); library(sandwich); library(emmeans); library(jsonlite)})
homes <- housing
for (name in c("Infl", "Type", "Cont")) homes[[name]] <- factor(as.character(homes[[name]]))

# polr searches by BFGS and differences its Hessian, so that its errors have fewer digits than clm's.
figures <- lapply(c(logit = "logit", probit = "probit", cloglog = "cloglog", loglog = "loglog"), function(link) {
  m <- polr(Sat ~ Infl + Type + Cont, homes, Freq, method = sub("logit", "logistic", link), control = list(reltol = 1e-16, maxit = 1000))
  exact <- clm(Sat ~ Infl + Type + Cont, data = homes, weights = Freq, link = link, control = list(gradTol = 1e-11))
  latent <- summary(emmeans(exact, "Infl"))
  list(coefficients = unname(coef(m)), thresholds = unname(m$zeta), log_likelihood = as.numeric(logLik(m)), aic = AIC(m),
       probabilities = unname(fitted(m)[c(1, 40, 72), ]), std_error = unname(sqrt(diag(vcov(exact)))),
       means = latent$emmean, means_std_error = latent$SE)
})
chicks <- transform(as.data.frame(ChickWeight), size = cut(weight, c(0, 60, 100, 180, Inf)), Chick = as.character(Chick))
m <- polr(size ~ Time + Diet, chicks, Hess = TRUE, control = list(reltol = 1e-16, maxit = 1000))
figures$clustered <- unname(sqrt(diag(vcovCL(m, chicks$Chick))))[1:4]
write_json(figures, "r_figures.json", digits = I(11), auto_unbox = TRUE)
