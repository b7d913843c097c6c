# The fits and CPU seconds of tune_race_anova. racing_speed.py passes the rows and the grid.
suppressMessages({
  library(finetune)
  library(parsnip)
})
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], header = FALSE)
set.seed(0)
folds <- rsample::vfold_cv(rows, v = 10, repeats = 20)
tree <- decision_tree("regression", cost_complexity = 0, min_n = tune())
tree <- set_engine(tree, "rpart", xval = 0)
spent <- system.time(race <- tune_race_anova(
  tree, V1 ~ ., folds,
  grid = data.frame(min_n = as.integer(arguments[-1])),
  metrics = yardstick::metric_set(yardstick::rmse)
))
cat(sum(sapply(race$.metrics, nrow)), round(spent[["user.self"]] + spent[["sys.self"]], 1), "\n")
