# Writes decisions.json. Run from this folder: Rscript make_decisions.R
set.seed(1)
n <- 600
x <- rnorm(n)
truth <- plogis(-1.5 + 1.2 * x)
y <- rbinom(n, 1, truth)
risks <- list(
  calibrated = round(truth, 4),
  extreme = round(plogis(-1.2 + 2 * x), 4),
  graded = c(0, 0.05, 0.15, 0.3, 0.6, 1)[cut(x, c(-Inf, -1.5, -0.5, 0.3, 1, 2, Inf))],
  mostly_tied = ifelse(x < 0.8, 0.1, ifelse(x < 1.5, 0.4, 0.7)),
  constant = rep(0.3, n)
)
thresholds <- c(0, 0.05, 0.15, 0.3, 0.6, 0.9)
resample <- sample(n, replace = TRUE)

ici <- function(p, y) with(lowess(p, y, iter = 0, delta = 0), mean(abs(y - x)))
benefit <- function(p, y) {
  sapply(thresholds, function(t) mean(p >= t & y == 1) - mean(p >= t & y == 0) * t / (1 - t))
}
scores <- function(rows) {
  lapply(risks, function(p) list(ici = ici(p[rows], y[rows]), benefit = benefit(p[rows], y[rows])))
}
reference <- list(
  y = y, risks = risks, thresholds = thresholds, resample = resample - 1,
  observed = scores(1:n), resampled = scores(resample),
  curve = with(lowess(risks$extreme, y, iter = 0, delta = 0), list(x = x, y = round(y, 6)))
)
jsonlite::write_json(reference, "decisions.json", digits = NA, auto_unbox = TRUE)
