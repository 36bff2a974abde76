model {
  tuple(real, real) ends;
  (ends.1, ends.2) = (0, 1);
  (ends.2, ends) = (2, (0, 1)); // error: this statement assigns to 'ends' twice
}
