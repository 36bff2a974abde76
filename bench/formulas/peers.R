# Fits the examples of lme4, glmmTMB and mgcv. For each, it writes the data, the formula and the
# estimates to a folder of that name, within the folder that it is given.
suppressMessages({library(lme4); library(glmmTMB); library(mgcv)})
options(contrasts = c("contr.treatment", "contr.treatment"))
root <- commandArgs(TRUE)[1]

# An empty family leaves it to be proposed. `fitted` has the expected outcome of each row.
keep <- function(name, formula, data, family, estimates, fitted) {
  dir.create(folder <- file.path(root, name), recursive = TRUE)
  write.csv(data, file.path(folder, "data.csv"), row.names = FALSE)
  writeLines(c(formula, family), file.path(folder, "formula.txt"))
  labels <- sub("yes$", "", names(estimates))  # A column of yes and no is read as 1 and 0.
  writeLines(paste(labels, estimates, sep = "\t"), file.path(folder, "estimates.tsv"))
  write.table(fitted, file.path(folder, "fitted.txt"), row.names = FALSE, col.names = FALSE)
}

# Levels in the order of their bytes, as a CSV file gives them.
plain <- function(data) {
  for (name in names(data)) if (is.factor(data[[name]])) {
    data[[name]] <- factor(as.character(data[[name]]),
                           sort(levels(data[[name]]), method = "radix"))
  }
  as.data.frame(data)
}

spreads <- function(blocks) {
  unlist(lapply(names(blocks), function(name) {
    sds <- attr(blocks[[name]], "stddev")
    group <- sub("\\.[0-9]+$", "", name)
    found <- setNames(sds, sub(":\\(Intercept\\)", "", paste0("sd ", group, ":", names(sds))))
    if (length(sds) == 2) found[paste("cor", group)] <- attr(blocks[[name]], "correlation")[2, 1]
    found
  }))
}

# A draft measures a number that is far from 0 from a centre, which changes what some parameters
# mean. The peer is given the same centre.
by_lme4 <- function(name, formula, data, family = "", peer = NULL, trials = 1, centre = NULL, ...) {
  data <- moved <- plain(data)
  for (column in names(centre)) moved[[column]] <- data[[column]] - centre[[column]]
  fit <- if (is.null(peer)) lmer(formula, moved) else glmer(formula, moved, peer, ...)
  fixed <- fixef(fit)
  if (length(centre)) names(fixed)[1] <- "baseline"
  keep(name, formula, data, family,
       c(fixed, spreads(VarCorr(fit)), if (is.null(peer)) c(sigma = sigma(fit))),
       trials * fitted(fit))
}

by_tmb <- function(name, formula, data, family, peer, zeros = ~0) {
  data <- plain(data)
  fit <- glmmTMB(as.formula(formula), data, peer, ziformula = zeros)
  others <- c(if (peer$family == "nbinom2") c(shape = sigma(fit)),
              if (length(fixef(fit)$zi)) c(extra_zeros = plogis(fixef(fit)$zi[[1]])))
  keep(name, formula, data, family, c(fixef(fit)$cond, spreads(VarCorr(fit)$cond), others),
       predict(fit, type = "response"))
}

by_mgcv <- function(name, formula, data, family, peer, others = function(fit) NULL,
                    expected = fitted) {
  fit <- gam(as.formula(formula), peer, data, method = "REML")
  keep(name, formula, data, family, c(coef(fit)[seq_len(fit$nsdf)], others(fit)), expected(fit))
}

by_lme4("sleepstudy", "Reaction ~ Days + (Days | Subject)", sleepstudy)
by_lme4("sleepstudy_apart", "Reaction ~ Days + (Days || Subject)", sleepstudy)
by_lme4("dyestuff", "Yield ~ 1 + (1 | Batch)", Dyestuff)
by_lme4("dyestuff2", "Yield ~ 1 + (1 | Batch)", Dyestuff2)
by_lme4("penicillin", "diameter ~ (1 | plate) + (1 | sample)", Penicillin)
by_lme4("pastes", "strength ~ (1 | batch / cask)", Pastes)
by_lme4("cake", "angle ~ recipe * factor(temperature) + (1 | recipe:replicate)", cake, "normal")
by_lme4("orthodont", "distance ~ age + (age | Subject)", nlme::Orthodont, centre = c(age = 11))
by_lme4("cbpp", "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", cbpp,
        peer = binomial, trials = cbpp$size)
by_lme4("grouseticks", "TICKS ~ factor(YEAR) + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)",
        grouseticks, "poisson", poisson, nAGQ = 0)
by_lme4("verbagg", "r2 ~ (Anger + Gender + btype + situ)^2 + (1 | id) + (1 | item)", VerbAgg,
        peer = binomial, centre = c(Anger = 20), nAGQ = 0)

by_tmb("salamanders_zip", "count ~ mined + (1 | site)", Salamanders, "zero_inflated_poisson",
       poisson(), ~1)
by_tmb("salamanders_nb", "count ~ spp + mined + (1 | site)", Salamanders, "", nbinom2())
by_tmb("owls", "SiblingNegotiation ~ FoodTreatment * SexParent + (1 | Nest) + offset(log(BroodSize))",
       Owls, "zero_inflated_negative_binomial", nbinom2(), ~1)
by_tmb("epil2", "y ~ Base * trt + Age + Visit + (Visit | subject)", epil2, "", nbinom2())

simulated <- function(example, ...) gamSim(example, n = 400, verbose = FALSE, ...)
four <- "y ~ s(x0) + s(x1) + s(x2) + s(x3)"
noise <- function(fit) c(sigma = sqrt(fit$sig2))
shape <- function(fit) c(shape = fit$family$getTheta(TRUE))
set.seed(2)
by_mgcv("gam_normal", four, simulated(1, scale = 2), "", gaussian, noise)
by_mgcv("gam_poisson", four, simulated(1, dist = "poisson", scale = 0.1), "poisson", poisson)
by_mgcv("gam_binary", four, simulated(1, dist = "binary", scale = 0.33), "", binomial)
by_mgcv("gam_by_number", "y ~ s(x2, by = x1)", simulated(3), "normal", gaussian, noise)
by_mgcv("gam_by_factor", "y ~ factor(fac) + s(x2, by = factor(fac)) + s(x0)", simulated(4), "normal",
        gaussian, noise)
data <- simulated(1)
by_mgcv("gam_student", four, transform(data, y = f + 2 * rt(400, 4)), "student_t", scat(),
        function(fit) setNames(fit$family$getTheta(TRUE), c("nu", "sigma")))
share <- plogis(data$f / 4 - 2)
by_mgcv("gam_beta", four, transform(data, y = rbeta(400, 8 * share, 8 - 8 * share)), "", betar(), shape)
by_mgcv("gam_nb", four, transform(data, y = rnbinom(400, 3, mu = exp(f / 5))), "", nb(), shape)
data$y <- findInterval(data$f - mean(data$f) + rlogis(400), c(-1, 0, 5)) + 1
fit <- gam(as.formula(four), ocat(R = 4), data, method = "REML")
keep("gam_ordinal", four, data, "", NULL, predict(fit, type = "response"))
odds <- exp(cbind(0, sin(3 * pi * data$x1) * exp(-data$x1), 2 * data$x2^3 - 1))
data$y <- apply(odds, 1, function(each) sample(0:2, 1, prob = each))
fit <- gam(list(y ~ s(x1) + s(x2), ~ s(x1) + s(x2)), multinom(K = 2), data)
keep("gam_categorical", "y ~ s(x1) + s(x2)", data, "categorical", NULL, predict(fit, type = "response"))
by_mgcv("trees_gamma", "Volume ~ s(Height) + s(Girth)", trees, "gamma", Gamma("log"),
        function(fit) c(shape = 1 / fit$sig2))
by_mgcv("trees_lognormal", "log(Volume) ~ log(Height) + log(Girth)", trees, "", gaussian, noise,
        function(fit) exp(fitted(fit) + fit$sig2 / 2))

# None of the three has a censored Weibull, so this is the maximum-likelihood estimate.
gehan <- plain(MASS::gehan)
scales <- function(p) exp(p[1] + p[2] * (gehan$treat == "control"))
p <- optim(c(3, 0, 0), function(p) -sum(ifelse(
  gehan$cens == 1, dweibull(gehan$time, exp(p[3]), scales(p), TRUE),
  pweibull(gehan$time, exp(p[3]), scales(p), FALSE, TRUE))))$par
keep("gehan", "Surv(time, cens) ~ treat", gehan, "",
     c("(Intercept)" = p[1], treatcontrol = p[2], shape = exp(p[3])), scales(p) * gamma(1 + exp(-p[3])))
