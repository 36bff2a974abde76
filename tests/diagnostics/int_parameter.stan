parameters {
  int k; // error: the parameters block cannot declare an int
}
// hint: A discrete parameter goes in the priors block of a .model file, as in: n ~ poisson(20);
