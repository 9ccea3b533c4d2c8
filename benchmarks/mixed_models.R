# Fit formulas with lme4 at its default settings, by ML. Prints one JSON object a model.
# Usage: Rscript mixed_models.R TABLE(.csv|.rda) gaussian|binomial FORMULA...
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
path <- arguments[1]
table <- if (endsWith(path, ".rda")) get(load(path)) else read.csv(path, na.strings = "")
for (formula in arguments[-(1:2)]) {
  time <- system.time(
    fit <- if (arguments[2] == "binomial") {
      glmer(as.formula(formula), table, family = binomial)
    } else {
      lmer(as.formula(formula), table, REML = FALSE)
    }
  )
  terms <- coef(summary(fit))
  cat(jsonlite::toJSON(list(
    formula = formula, rows = nobs(fit), deviance = -2 * as.numeric(logLik(fit)),
    estimates = as.list(terms[, 1]), se = as.list(terms[, 2]), theta = unname(getME(fit, "theta")),
    wall_s = time[["elapsed"]], cpu_s = time[["user.self"]] + time[["sys.self"]]
  ), auto_unbox = TRUE, digits = NA), "\n")
}
