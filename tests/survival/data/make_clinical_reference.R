# Writes clinical_reference.json from cohort.csv. Run from this folder, after make_reference.R.
suppressPackageStartupMessages({
  library(riskRegression)
  library(survival)
  library(prodlim)
  library(jsonlite)
})
set.seed(2)
cohort <- read.csv("cohort.csv")
n <- nrow(cohort)
horizons <- c(4, 8, 12)
thresholds <- c(0, 0.1, 0.2, 0.3, 0.45)
models <- c(a = "a", b = "b")
risk_of <- function(data, model, cause, t) data[[paste(model, cause, t, sep = "_")]]

# Whole numbers, so that entries tie with events, censorings and horizons.
cohort$entry <- rbinom(n, 1, 0.6) * floor(runif(n) * cohort$time)

incidence <- function(data, cause, t, is_delayed = FALSE) {
  if (!nrow(data)) return(0)
  data$state <- factor(data$event, 0:2)
  if (!is_delayed) data$entry <- 0
  data$id <- seq_len(nrow(data))
  fit <- survfit(Surv(entry, time, state) ~ 1, data = data, id = id, weights = mass)
  summary(fit, times = t, extend = TRUE)$pstate[, cause + 1]
}

net_benefit <- function(data, model, cause) sapply(thresholds, function(p) {
  treated <- data[risk_of(data, model, cause, 8) >= p, ]
  risk <- incidence(treated, cause, 8)
  sum(treated$mass) / sum(data$mass) * (risk - (1 - risk) * p / (1 - p))
})

values_of <- function(data, cause) list(
  observed_expected = lapply(models, function(m) sapply(horizons, function(t) {
    incidence(data, cause, t) / weighted.mean(risk_of(data, m, cause, t), data$mass)
  })),
  net_benefit = lapply(models, function(m) net_benefit(data, m, cause)),
  delayed_risk = incidence(data, cause, horizons, TRUE),
  delayed_any = 1 - summary(survfit(Surv(entry, time, event > 0) ~ 1, data = data, weights = mass),
                            times = horizons)$surv,
  delayed_harrell = lapply(models, function(m) {
    data$risk <- risk_of(data, m, cause, 12)
    concordance(Surv(entry, time, event == cause) ~ risk, data = data, weights = mass,
                reverse = TRUE)$concordance
  })
)

samples <- c(list(seq_len(n)), replicate(2, sample(n, replace = TRUE), simplify = FALSE))
values <- lapply(list(plain = rep(1, n), weighted = cohort$weight), function(mass) {
  cohort$mass <- mass
  lapply(samples, function(rows) lapply(c(`1` = 1, `2` = 2), values_of, data = cohort[rows, ]))
})

# The share of cases under a Cox model of censoring is the Brier score of a risk of 0.
cox_risk <- Score(list(none = matrix(0, n, 3)), Hist(time, event) ~ centre + age, data = cohort,
                  times = horizons, cause = 1, metrics = "brier", cens.model = "cox",
                  se.fit = FALSE, null.model = FALSE)$Brier$score$Brier

scored <- Score(lapply(models, risk_of, data = cohort, cause = 1, t = 8), Hist(time, event) ~ 1,
                data = cohort, times = 8, cause = 1, plots = c("ROC", "calibration"),
                se.fit = FALSE, null.model = FALSE)
roc <- lapply(models, function(m) {
  as.list(as.data.frame(scored$ROC$plotframe)[scored$ROC$plotframe$model == m, c("FPR", "TPR")])
})
bins <- plotCalibration(scored, times = 8, method = "quantile", q = 4, cens.method = "local",
                        plot = FALSE)$plotFrames

packages <- c("riskRegression", "survival", "prodlim")
write_json(
  list(
    versions = c(R = format(getRversion()),
                 sapply(packages, function(p) format(packageVersion(p)), simplify = FALSE)),
    thresholds = thresholds,
    entry = cohort$entry,
    resamples = lapply(samples[-1], function(rows) rows - 1),
    values = values,
    cox_risk = cox_risk,
    roc = roc,
    calibration = lapply(bins, function(frame) list(x = frame$Pred, y = frame$Obs))
  ),
  "clinical_reference.json", digits = NA, auto_unbox = TRUE
)
