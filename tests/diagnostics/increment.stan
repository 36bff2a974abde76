transformed data {
  int k = 1;
  k++; // error: there is no ++ or --; write i += 1 or i -= 1
}
