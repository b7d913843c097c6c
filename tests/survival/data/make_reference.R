# Writes cohort.csv and reference.json. Run from this folder: Rscript make_reference.R
suppressPackageStartupMessages({
  library(riskRegression)
  library(survival)
  library(prodlim)
  library(jsonlite)
})
set.seed(1)
n <- 150
horizons <- c(4, 8, 12)

# Whole-number times and rounded risks, so that every kind of tie occurs.
x1 <- rnorm(n)
x2 <- rnorm(n)
cohort <- data.frame(centre = rbinom(n, 1, 0.5), age = round(rnorm(n, 60, 10)))
times <- cbind(
  rexp(n, 0.03 * exp(0.6 * cohort$centre + 0.03 * (cohort$age - 60))),
  rexp(n, 0.05 * exp(0.7 * x1 + 0.6 * x2)),
  rexp(n, 0.03 * exp(-0.5 * x1))
)
cohort$time <- ceiling(apply(times, 1, min))
cohort$event <- apply(times, 1, which.min) - 1
rates <- list(
  a = cbind(0.05 * exp(0.7 * x1), 0.03),
  b = cbind(0.05 * exp(0.7 * x1 + 0.6 * x2), 0.03 * exp(-0.5 * x1))
)
column <- function(model, cause, t) paste(model, cause, t, sep = "_")
for (model in names(rates)) for (cause in 1:2) for (t in horizons) {
  total <- rowSums(rates[[model]])
  risk <- rates[[model]][, cause] / total * (1 - exp(-total * t))
  cohort[[column(model, cause, t)]] <- round(risk, 2)
}

by_horizon <- function(table, value) {
  sapply(c("a", "b"), function(m) table[[value]][table$model == m], simplify = FALSE)
}

scores <- function(data, cause, formula, censoring) {
  risks <- sapply(c("a", "b"), function(m) as.matrix(data[column(m, cause, horizons)]),
                  simplify = FALSE)
  # The cause of interest is relabelled as 1, which some versions of Score assume.
  data$event <- ifelse(data$event == 0, 0, ifelse(data$event == cause, 1, 2))
  found <- Score(risks, formula, data = data, times = horizons, cause = 1, summary = "ipa",
                 cens.model = censoring, se.fit = censoring == "km", contrasts = list(c(1, 2)))
  values <- list(
    brier = by_horizon(found$Brier$score, "Brier"),
    auc = by_horizon(found$AUC$score, "AUC"),
    ipa = by_horizon(found$Brier$score, "IPA")
  )
  if (censoring == "km") {
    paired <- function(table) table$se[table$model == "b" & table$reference == "a"]
    values$std_error <- list(brier = paired(found$Brier$contrasts), auc = paired(found$AUC$contrasts))
  }
  values
}

stratified_brier <- function(data, cause) {
  parts <- lapply(split(data, data$centre), function(part) {
    lapply(scores(part, cause, Hist(time, event) ~ 1, "km")$brier, `*`, nrow(part) / nrow(data))
  })
  list(brier = Map(`+`, parts[[1]], parts[[2]]))
}

concordances <- function(data, cause, timewt) {
  sapply(c("a", "b"), simplify = FALSE, function(m) sapply(horizons, function(t) {
    data$risk <- data[[column(m, cause, t)]]
    concordance(Surv(time, event == cause) ~ risk, data = data, reverse = TRUE, ymax = t,
                timewt = timewt)$concordance
  }))
}

samples <- c(list(seq_len(n)), replicate(2, sample(n, replace = TRUE), simplify = FALSE))
values <- lapply(samples, function(rows) lapply(c(`1` = 1, `2` = 2), function(cause) {
  data <- cohort[rows, ]
  list(
    km = scores(data, cause, Hist(time, event) ~ 1, "km"),
    stratified = stratified_brier(data, cause),
    cox = scores(data, cause, Hist(time, event) ~ centre + age, "cox"),
    harrell = concordances(data, cause, "n"),
    uno = concordances(data, cause, "n/G2")
  )
}))

# A Cox model of censoring with case weights, as the chance of being uncensored at each weight's time.
cohort$weight <- round(runif(n, 0.2, 3), 1)
fit <- coxph(Surv(time, event == 0) ~ centre + age, data = cohort, weights = weight, robust = FALSE)
curves <- survfit(fit, newdata = cohort, ctype = 2, se.fit = FALSE)
weighted_cox <- sapply(c("a", "b"), simplify = FALSE, function(m) sapply(horizons, function(t) {
  step <- findInterval(pmin(cohort$time - 0.5, t), curves$time)
  uncensored <- exp(-rbind(0, curves$cumhaz)[cbind(step + 1, seq_len(n))])
  is_known <- cohort$time > t | cohort$event > 0
  error <- ((cohort$time <= t & cohort$event == 1) - cohort[[column(m, 1, t)]])^2
  weighted.mean(is_known * error / uncensored, cohort$weight)
}))

packages <- c("riskRegression", "survival", "prodlim")
write.csv(cohort, "cohort.csv", row.names = FALSE, quote = FALSE)
write_json(
  list(
    versions = c(R = format(getRversion()),
                 sapply(packages, function(p) format(packageVersion(p)), simplify = FALSE)),
    horizons = horizons,
    resamples = lapply(samples[-1], function(rows) rows - 1),
    values = values,
    weighted_cox_brier = weighted_cox
  ),
  "reference.json", digits = NA, auto_unbox = TRUE
)
