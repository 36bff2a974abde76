functions {
  real logit(real p, real top) { return log(p / (top - p)); }
  real logit(real p) { return logit(p, 1); } // error: Stan already has logit for these argument types
}
