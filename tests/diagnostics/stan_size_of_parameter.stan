parameters {
  vector[3] slopes;
}
generated quantities {
  vector[rows(slopes)] odds; // error: the size of a saved variable can depend only on data
}
