# Writes r_figures.json: the tests of car and lmerTest, and the means of emmeans. Run it from this folder.
suppressMessages({
  library(MASS); library(car); library(emmeans); library(lmerTest); library(sandwich); library(survival); library(jsonlite)
})
invisible(Sys.setlocale("LC_COLLATE", "C"))
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE, msg.nesting = FALSE)
tight <- glm.control(epsilon = 1e-14, maxit = 200)
figures <- list()

# Labels in sorted order, as a table read from text has them.
sorted <- function(d, labels = NULL) {
  for (name in names(d)) if (!is.numeric(d[[name]]) || name %in% labels) d[[name]] <- factor(if (is.numeric(d[[name]])) d[[name]] else as.character(d[[name]]))
  d
}

columns <- function(table, ...) {
  table <- table[!rownames(table) %in% c("Residuals", "(Intercept)", "NULL"), ]
  c(list(term = I(rownames(table))), lapply(list(...), function(name) I(table[[name]])))
}
by_f <- function(table) columns(table, sum_squares = "Sum Sq", df = "Df", statistic = "F value", p_value = "Pr(>F)")
by_ratio <- function(table) columns(table, df = "Df", statistic = "LR Chisq", p_value = "Pr(>Chisq)")
by_satterthwaite <- function(table) columns(table, df = "NumDF", df_denominator = "DenDF", statistic = "F value", p_value = "Pr(>F)")

means <- function(grid) {
  table <- as.data.frame(summary(grid, infer = TRUE, type = "response"))
  at <- match("SE", names(table))
  found <- list(estimate = table[[at - 1]], std_error = table$SE, lower = table[[at + 2]], upper = table[[at + 3]])
  if ("contrast" %in% names(table)) found <- c(found, list(contrast = as.character(table$contrast), p_value = table$p.value))
  lapply(found, I)
}

add <- function(name, fit, types, column = NULL, by = NULL, ...) {
  case <- list()
  for (type in types) {
    options(contrasts = c(if (type == 3 && !inherits(fit(), "merMod")) "contr.sum" else "contr.treatment", "contr.poly"))
    m <- fit()
    case[[paste("type", type)]] <- if (inherits(m, "merMod")) by_satterthwaite(anova(m, type = type))
      else if (identical(class(m), "lm")) by_f(if (type == 1) anova(m) else suppressMessages(Anova(m, type = type)))
      else if (type == 1) columns(anova(m, test = "Chisq"), df = "Df", p_value = "Pr(>Chi)")
      else by_ratio(Anova(m, type = type))
  }
  options(contrasts = c("contr.treatment", "contr.poly"))
  if (!is.null(column)) {
    grid <- emmeans(fit(), column, by = by, nesting = NULL, ...)
    case <- c(case, list(means = means(grid), pairs = means(pairs(grid))))
  }
  figures[[name]] <<- case
}

breaks <- sorted(warpbreaks)
uneven <- breaks[-c(1:4, 30, 50), ]
peas <- sorted(npk)
moore <- sorted(Moore)
cars <- sorted(mtcars, c("cyl", "gear", "carb"))
pupils <- sorted(quine)
claims <- sorted(Insurance, "District")
chicks <- sorted(as.data.frame(ChickWeight), "Diet")
plots <- sorted(oats)
gaps <- plots[-c(1, 2, 7, 20, 33, 34, 35, 60), ]
mouths <- sorted(as.data.frame(nlme::Orthodont))[-c(3, 10, 11, 70, 101), ]
lungs <- sorted(na.omit(lung[c("time", "status", "age", "sex", "ph.ecog")]), c("sex", "ph.ecog"))
homes <- transform(sorted(housing), Sat = housing$Sat)
budworm <- data.frame(dose = rep(2^(0:5), 2), sex = factor(rep(c("M", "F"), each = 6)), dead = c(1, 4, 9, 13, 18, 20, 0, 2, 6, 10, 12, 16))

add("warpbreaks", function() lm(breaks ~ wool * tension, breaks), 1:3, "tension", "wool")
add("npk", function() lm(yield ~ block + N * P + K, peas), 1:3, c("N", "P"))
add("npk confounded", function() lm(yield ~ block + N * P * K, peas), 2)
add("unbalanced", function() lm(conformity ~ fcategory * partner.status, moore), 1:3, "fcategory")
add("proportional", function() lm(conformity ~ fcategory * partner.status, moore), NULL, "fcategory", weights = "outer")
add("three ways", function() lm(Days ~ Eth * Sex * Age, pupils), 1:3, "Age", "Eth")
add("nested", function() lm(breaks ~ wool / tension, uneven), 1:3, "wool")
add("no intercept", function() lm(breaks ~ 0 + wool * tension, uneven), c(1, 3), "tension")
add("slopes", function() lm(mpg ~ cyl * wt + am + poly(hp, 2), cars), 1:3, "cyl", "wt", at = list(wt = c(2, 3.5)))
add("weighted", function() lm(mpg ~ cyl + gear, cars, weights = 1 / wt), 1:3, "gear")
add("empty cell", function() lm(mpg ~ cyl * gear, cars), 1:2, "gear", "cyl")
add("empty reference cells", function() lm(mpg ~ cyl * carb, cars), 1:2, "carb", "cyl")
add("budworm", function() glm(cbind(dead, 20 - dead) ~ sex * log2(dose), binomial, budworm, control = tight), 1:3, "sex", at = list(dose = 8))
add("probit", function() glm(cbind(dead, 20 - dead) ~ sex + log2(dose), binomial("probit"), budworm, control = tight), 2, "sex")
add("poisson", function() glm(breaks ~ wool * tension, poisson, uneven, control = tight), 1:3, "tension")
add("quasi-poisson", function() glm(breaks ~ wool * tension, quasipoisson, uneven, control = tight), 1:3)
add("gamma", function() glm(breaks ~ wool * tension, Gamma("log"), uneven, control = tight), 1:3, "tension", "wool")
add("negative binomial", function() glm.nb(Days ~ Sex * Age + Eth, pupils, control = glm.control(1e-12, 200)), 2:3, "Age")
add("offset", function() glm(Claims ~ District + Age + offset(log(Holders)), poisson, claims, control = tight), 2, "Age")
add("logistic", function() glm(Lrn ~ Eth * Sex + Days, binomial, pupils, control = tight), 1:3, "Eth")

precise <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12))
add("oats", function() lmer(Y ~ V * N + (1 | B / V), plots, control = precise), 1:3, "V")
add("oats with gaps", function() lmer(Y ~ V * N + (1 | B / V), gaps, control = precise), 1:3, "N", "V")
add("growth", function() lmer(distance ~ Sex * age + (1 | Subject), mouths, control = precise), 1:3, "Sex")
add("weibull", function() survreg(Surv(time, status) ~ ph.ecog + sex * age, lungs), 2)
add("cox", function() coxph(Surv(time, status) ~ ph.ecog + sex * age, lungs), 2)
add("ordinal", function() polr(Sat ~ Infl * Type + Cont, homes, Freq, Hess = TRUE, control = list(reltol = 1e-15, maxit = 1000)), 2:3)

m <- lm(weight ~ Time + Diet, chicks)
clustered <- vcovCL(m, chicks$Chick)
grid <- emmeans(m, "Diet", vcov. = clustered, df = 49)
figures$chicks <- list(`type 2` = columns(Anova(m, vcov. = clustered), df = "Df", statistic = "F"), means = means(grid), pairs = means(pairs(grid)))

grid <- emmeans(lm(Days ~ Age + Eth, pupils), "Age")
for (adjust in c("sidak", "bonferroni", "holm", "fdr", "scheffe", "none")) figures$adjusted[[adjust]] <- means(pairs(grid, adjust = adjust))
set.seed(1)
figures$adjusted$dunnett <- means(contrast(grid, "trt.vs.ctrl", ref = 2, adjust = "mvt"))
m <- glm(breaks ~ wool * tension, Gamma("log"), uneven, control = tight)
figures$differences <- means(pairs(regrid(emmeans(m, "tension"))))
figures$`gamma F` <- columns(Anova(m, test.statistic = "F"), df = "Df", statistic = "F value", p_value = "Pr(>F)")
figures$`gamma Wald` <- columns(Anova(m, test.statistic = "Wald"), df = "Df", statistic = "Chisq")

lines <- sapply(names(figures), function(name) paste0('"', name, '": ', toJSON(figures[[name]], digits = I(10), na = "null")))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "r_figures.json")
