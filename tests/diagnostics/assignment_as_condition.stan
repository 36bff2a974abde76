transformed data {
  int k = 1;
  if (k = 1) print(k); // error: a comparison is written ==, and a loop for (i in 1:N)
}
