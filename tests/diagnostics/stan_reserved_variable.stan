parameters {
  real var; // error: 'var' is a reserved word in Stan, so it cannot be a name
}
