functions {
  real half_normal_lpdf(real y, real s) { return -y / s; }
  real exponential_lpdf(real y, real b) { return -y * b; } // error: Stan already has exponential_lpdf for these argument types
}
