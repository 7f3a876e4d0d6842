# Writes r_figures.json: R's answers to the manual's worked examples. Run it from this folder.
suppressMessages({library(MASS); library(car); library(emmeans); library(lmerTest); library(survival); library(jsonlite)})
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE)
tight <- glm.control(epsilon = 1e-14)
contrasts_of <- function(grid) as.list(summary(pairs(grid))[c("estimate", "SE", "p.value")])
figures <- list()

teeth <- lm(len ~ supp * factor(dose), ToothGrowth)
figures$teeth <- list(p_values = Anova(teeth)$`Pr(>F)`[1:3], pairs = contrasts_of(emmeans(teeth, ~ supp | dose)))

# Collett's budworms, as in the help page of MASS::dose.p.
moths <- data.frame(dose = 2^(0:5), sex = rep(c("M", "F"), each = 6), dead = c(1, 4, 9, 13, 18, 20, 0, 2, 6, 10, 12, 16))
killed <- glm(cbind(dead, 20 - dead) ~ 0 + sex + log2(dose), binomial, moths, control = tight)
doses <- lapply(1:2, function(sex) dose.p(killed, c(sex, 3), c(0.5, 0.75)))
estimates <- 2^unlist(lapply(doses, c))
figures$moths <- list(estimate = estimates, std_error = estimates * log(2) * unlist(lapply(doses, attr, "SE")))

life <- survreg(Surv(time, status) ~ I(1 / (temperature + 273.15)) + log(voltage), capacitor, rel.tolerance = 1e-13)
in_use <- data.frame(temperature = 150, voltage = 150)
figures$capacitors <- list(
  std_error = sqrt(diag(vcov(life)))[1:3], lives = c(predict(life, in_use, type = "quantile", p = c(0.01, 0.1, 0.5))),
  reliability = 1 - psurvreg(1000, predict(life, in_use, type = "lp"), life$scale))

policies <- transform(Insurance, Group = relevel(factor(Group, ordered = FALSE), "1-1.5l"), Age = relevel(factor(Age, ordered = FALSE), ">35"))
claims <- glm(Claims ~ District + Group + Age + offset(log(Holders)), poisson, policies, control = tight)
figures$policies <- list(
  ratios = exp(coef(claims))[-1], lower = exp(confint.default(claims))[-1, 1], p_values = Anova(claims)$`Pr(>Chisq)`,
  rate = predict(claims, data.frame(District = "4", Group = ">2l", Age = "<25", Holders = 1), type = "response"))

children <- transform(as.data.frame(nlme::Orthodont), Sex = factor(Sex, c("Female", "Male")))
growth <- lmer(distance ~ age * Sex + (age | Subject), children, control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-12)))
figures$children <- list(p_values = anova(growth)$`Pr(>F)`, gaps = contrasts_of(emmeans(growth, ~ Sex | age, at = list(age = c(8, 14)))))

lines <- sapply(names(figures), function(name) paste0('"', name, '": ', toJSON(figures[[name]], digits = I(10))))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "r_figures.json")
