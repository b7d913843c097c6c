# Writes policies.csv, and R's regressions on it to policies.json. Run it from this folder.
set.seed(1)
n <- 150
rate <- signif(0.4 * exp(0.7 * rnorm(n)), 3)
exposure <- round(runif(n, 0.1, 2), 2)
weight <- round(runif(n, 0.5, 3), 1)
claims <- rpois(n, exposure * rate^0.8)
cost <- round(claims * rlnorm(n, 0, 1.2), 2)
write.csv(data.frame(rate, exposure, weight, claims, cost), "policies.csv", row.names = FALSE)

fits <- function(y) {
  fit <- function(formula) {
    coef(glm(formula, quasipoisson, weights = weight, control = list(epsilon = 1e-14)))
  }
  list(
    calibration_slope = fit(y ~ log(rate) + offset(log(exposure)))[[2]],
    calibration_intercept = fit(y ~ offset(log(rate * exposure)))[[1]]
  )
}
found <- list(claims = fits(claims), cost = fits(cost), version = R.version.string)
jsonlite::write_json(found, "policies.json", auto_unbox = TRUE, digits = 13)
