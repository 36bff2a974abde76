model {
  tuple(int,) good = (1,);
  tuple(vector[2]) only; // error: a tuple of one part takes a comma, as in tuple(real,)
}
