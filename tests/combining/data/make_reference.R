# Writes reference.json. Run from this folder: Rscript make_reference.R
suppressPackageStartupMessages({
  library(metafor)
  library(jsonlite)
})
set.seed(1)

# The central interval of a mixture over the spreads that Cochran's Q allows, by its definition.
mixture <- function(y, v, is_of_new) {
  q <- function(t2) sum((y - weighted.mean(y, 1 / (v + t2)))^2 / (v + t2))
  spreads <- sapply(qchisq(ppoints(20000), length(y) - 1), function(goal) {
    if (q(0) <= goal) 0 else exp(uniroot(function(l) q(exp(l)) - goal, c(-60, 60), tol = 1e-10)$root)
  })
  means <- sapply(spreads, function(t2) weighted.mean(y, 1 / (v + t2)))
  deviations <- sqrt(sapply(spreads, function(t2) 1 / sum(1 / (v + t2))) + is_of_new * spreads)
  sapply(c(0.025, 0.975), function(p) {
    uniroot(function(x) mean(pnorm(x, means, deviations)) - p, c(-1e3, 1e3), tol = 1e-12)$root
  })
}

case <- function(sizes, tau) {
  se <- signif(1 / sqrt(sizes), 4)
  y <- round(rnorm(length(se), 0.1, sqrt(se^2 + tau^2)), 4)
  fit <- rma(y, sei = se, method = "REML", test = "adhoc",
             control = list(threshold = 1e-14, maxiter = 10000, stepadj = 0.5))
  new <- predict(fit)
  list(
    values = y, std_errors = se, estimate = fit$b[1], std_error = fit$se, p_value = fit$pval,
    interval = c(fit$ci.lb, fit$ci.ub), prediction = c(new$pi.lb, new$pi.ub),
    tau = sqrt(fit$tau2), i_squared = fit$I2 / 100, weights = unname(weights(fit)) / 100,
    mixture = mixture(y, se^2, FALSE), mixture_of_new = mixture(y, se^2, TRUE)
  )
}
cases <- list(
  "five alike" = case(rep(400, 5), 0),
  "five that differ" = case(c(200, 300, 400, 600, 900), 0.15),
  "one large" = case(c(100, 100, 100, 100, 10000), 0.04),
  "two" = case(c(300, 1500), 0.2),
  "three" = case(c(100, 1000, 5000), 0.05),
  "twenty" = case(round(exp(seq(4, 9, length.out = 20))), 0.05)
)
found <- list(metafor = as.character(packageVersion("metafor")), cases = cases)
write_json(found, "reference.json", digits = 12, auto_unbox = TRUE)
