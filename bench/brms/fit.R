# Fits one of ten brms models on whatever $CMDSTAN names, and saves what bench/brms compares.
#   Rscript fit.R OUTPUT_FOLDER MODEL...
suppressPackageStartupMessages(library(brms))

simulated <- function(n = 400) {
  set.seed(1)
  d <- data.frame(x = rnorm(n), z = runif(n), g = factor(sample(20, n, TRUE)),
                  h = factor(sample(12, n, TRUE)), time = seq_len(n))
  eta <- 0.6 * d$x + rnorm(20, sd = 0.7)[d$g]
  d$slopes <- eta + rnorm(20, sd = 0.4)[d$g] * d$x + rnorm(n)
  d$binary <- rbinom(n, 1, plogis(eta + rnorm(12, sd = 0.6)[d$h]))
  d$wave <- sin(6 * d$z) + 0.5 * d$x + rnorm(n, sd = 0.4)
  d$robust <- 1 + d$x + exp(0.8 * d$z) * rt(n, 4)
  d$count <- rbinom(n, 1, 0.75) * rnbinom(n, mu = exp(1 + 0.5 * d$x), size = 3)
  d$series <- 0.5 * d$x + as.numeric(arima.sim(list(ar = 0.6), n))
  d$decay <- 2 * exp(-1.5 * d$z) + rnorm(n, sd = 0.2)
  d
}

d <- simulated()
models <- list(
  slopes = list(slopes ~ x + (1 + x | g), d),
  crossed = list(binary ~ x + (1 | g) + (1 | h), d, family = bernoulli()),
  epilepsy = list(count ~ zAge + zBase * Trt + (1 | patient), epilepsy, family = poisson()),
  ordinal = list(rating ~ period + carry + treat, inhaler, family = cumulative()),
  survival = list(time | cens(censored) ~ age + sex + disease, kidney, family = lognormal()),
  smooth = list(wave ~ x + s(z), d),
  robust = list(bf(robust ~ x, sigma ~ z), d, family = student()),
  inflated = list(count ~ x, d, family = zero_inflated_negbinomial()),
  autoregression = list(series ~ x + ar(time), d),
  nonlinear = list(bf(decay ~ a * exp(-b * z), a + b ~ 1, nl = TRUE), d,
                   prior = prior(normal(1, 2), nlpar = "a") + prior(normal(1, 2), nlpar = "b"))
)

# Each chain's executable is timed by a shell around it, from reading the data to writing the draws.
# R's own count for a child would include the fork of R, which takes longer than some chains do.
chain_times <- tempfile()
timer <- 'TIMEFORMAT="%3U %3S"; { time "$@" 2>&3; } 3>&2 2>>"$0"'
processes <- cmdstanr:::CmdStanProcs
processes$set("public", "start_chain", processes$public_methods$new_proc)
processes$set("public", "new_proc", overwrite = TRUE, function(id, command, args, ...) {
  self$start_chain(id, "bash", c("-c", timer, chain_times, command, args), ...)
})

# Values that cannot vary, such as the ordinal model's `disc`, have no errors.
describe <- function(draws) {
  na.omit(as.data.frame(posterior::summarise_draws(
    draws, "mean", "sd", "mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "rhat")))
}

arguments <- commandArgs(TRUE)
for (name in if (length(arguments) > 1) arguments[-1] else names(models)) {
  settings <- list(backend = "cmdstanr", seed = 1, refresh = 0, silent = 2)
  # Each call then pays for its compilation, as a first call does.
  options(cmdstanr_write_stan_file_dir = tempfile())
  dir.create(getOption("cmdstanr_write_stan_file_dir"))
  unlink(chain_times)
  spent <- system.time(fit <- do.call(brm, c(models[[name]], settings)))
  invisible(capture.output(summary(fit)))
  set.seed(2)
  predicted <- posterior_predict(fit, ndraws = 1000)
  outcome <- as.numeric(standata(fit)$Y)
  scored <- suppressWarnings(loo(fit))
  jsonlite::write_json(list(
    seconds = spent[["elapsed"]],
    processor_seconds = sum(spent[c("user.self", "sys.self", "user.child", "sys.child")]),
    r_seconds = sum(spent[c("user.self", "sys.self")]),
    sampling_seconds = sum(scan(chain_times, quiet = TRUE)),
    variables = describe(as_draws_array(fit)),
    divergences = sum(subset(nuts_params(fit), Parameter == "divergent__")$Value),
    shares_below = colMeans(sweep(predicted, 2, outcome, "<=")),
    elpd = scored$estimates["elpd_loo", ]
  ), file.path(arguments[1], paste0(name, ".json")), auto_unbox = TRUE, digits = NA)
}
