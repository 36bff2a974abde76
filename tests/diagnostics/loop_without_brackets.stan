transformed data {
  for i in 1:3 print(i); // error: expected '(', but found 'i'
}
