functions {
  real f(real x) { if (x > 0) return x; } // error: f can reach its end without returning a real
}
