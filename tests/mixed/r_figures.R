# Writes r_figures.json: what lme4, lmerTest and emmeans answer. Run it from this folder.
suppressMessages({library(lmerTest); library(emmeans); library(jsonlite)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
# At lme4's default tolerances, its estimates have only three or four right digits.
steps <- list(rhoend = 1e-10, maxfun = 1e5)
linear <- lmerControl(optimizer = "bobyqa", optCtrl = steps, check.conv.singular = "ignore")
laplace <- glmerControl(optimizer = "bobyqa", optCtrl = steps, tolPwrss = 1e-14, check.conv.singular = "ignore")

cases <- list()
add <- function(name, table, formula, family = "gaussian", reml = TRUE, roles = NULL, means = NULL, labels = NULL) {
  where <- strsplit(table, "/")[[1]]
  d <- as.data.frame(getExportedValue(where[1], where[2]))
  for (column in names(d)) if (is.factor(d[[column]]) || column %in% labels) {
    text <- as.character(d[[column]])
    d[[column]] <- factor(type.convert(text, as.is = TRUE))
  }
  stated <- as.formula(formula)
  d$.weight <- if (is.null(roles$sample_weight)) 1 else d[[roles$sample_weight]]
  if (!is.null(roles$exposure)) stated <- update(stated, bquote(. ~ . + offset(log(.(as.name(roles$exposure))))))
  if (!is.null(roles$trials)) stated[[2]] <- bquote(cbind(.(stated[[2]]), .(as.name(roles$trials)) - .(stated[[2]])))
  fit <- if (family == "gaussian") lmer(stated, d, reml, linear, weights = .weight) else glmer(stated, d, family, laplace)
  tests <- coef(summary(fit))
  parts <- as.data.frame(VarCorr(fit))
  rows <- c(1, nrow(d) %/% 2, nrow(d))
  case <- list(
    table = table, formula = formula, family = family, reml = reml, roles = roles, labels = as.list(labels),
    estimate = I(unname(tests[, 1])), std_error = I(unname(tests[, 2])), log_likelihood = as.numeric(logLik(fit)),
    aic = AIC(fit), sd = I(sort(parts$sdcor[is.na(parts$var2)])), correlations = I(parts$sdcor[!is.na(parts$var2)]),
    rows = rows - 1, fitted = unname(fitted(fit)[rows]), is_singular = isSingular(fit)
  )
  if (family == "gaussian") case$df <- I(unname(tests[, "df"]))
  if (family == "gaussian" && nrow(tests) > 1) case$anova <- lapply(1:3, function(type) {
    found <- suppressMessages(anova(fit, type = type))
    list(df = I(found$NumDF), df_residual = I(found$DenDF), statistic = I(found$`F value`), p_value = I(found$`Pr(>F)`))
  })
  if (!is.null(means)) {
    grid <- suppressMessages(emmeans(fit, means, data = d, lmer.df = "satterthwaite"))
    found <- as.data.frame(grid)
    case$means <- list(column = means, estimate = found$emmean, std_error = found$SE, lower = found$lower.CL,
                       pair_p_value = I(as.data.frame(pairs(grid))$p.value))
  }
  cases[[name]] <<- Filter(length, case)
}

add("slopes", "lme4/sleepstudy", "Reaction ~ Days + (Days | Subject)")
add("slopes-ml", "lme4/sleepstudy", "Reaction ~ Days + (Days | Subject)", reml = FALSE)
add("uncorrelated", "lme4/sleepstudy", "Reaction ~ Days + (Days || Subject)")
add("chicks", "datasets/ChickWeight", "weight ~ Time * Diet + (Time | Chick)", means = "Diet", labels = "Diet")
add("split-plot", "MASS/oats", "Y ~ N * V + (1 | B/V)", means = "V")
add("blocks", "datasets/npk", "yield ~ N * P * K + (1 | block)", means = "N", labels = c("N", "P", "K"))
add("crossed", "lme4/Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)")
add("nested", "lme4/Pastes", "strength ~ 1 + (1 | batch/cask)")
add("boundary", "lme4/Dyestuff2", "Yield ~ 1 + (1 | Batch)")
add("weights", "lme4/cbpp", "incidence ~ period + (1 | herd)", roles = list(sample_weight = "size"), means = "period", labels = "period")
add("label-slopes", "nlme/Machines", "score ~ Machine + (0 + Machine | Worker)")
add("offset", "MASS/epil", "y ~ trt + period + offset(base) + (1 | subject)")
add("trials", "lme4/cbpp", "incidence ~ period + (1 | herd)", "binomial", roles = list(trials = "size"), labels = "period")
add("counts", "MASS/epil", "y ~ lbase * trt + period + (period | subject)", "poisson")
add("exposure", "lme4/cbpp", "incidence ~ period + (1 | herd)", "poisson", roles = list(exposure = "size"), labels = "period")
add("nested-counts", "lme4/grouseticks", "TICKS ~ YEAR + (1 | BROOD) + (1 | LOCATION)", "poisson", labels = "YEAR")

lines <- sapply(names(cases), function(name) sprintf('"%s": %s', name, toJSON(cases[[name]], digits = I(11), auto_unbox = TRUE)))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "r_figures.json")
