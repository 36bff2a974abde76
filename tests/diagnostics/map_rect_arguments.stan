functions {
  vector f(vector phi, vector theta, array[] real r, array[] int i) { return phi; }
}
transformed data {
  vector[1] v = map_rect(f, [1]', {[1]'}, {{1.0}}, {{1}}, 2); // error: map_rect takes 5 arguments, but has 6
}
