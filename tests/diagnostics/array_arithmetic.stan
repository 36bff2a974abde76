transformed data {
  array[2] real a = {1, 2};
  a = 2 * a; // error: '*' cannot take an int and an array[] real
}
// hint: A .stan file has no arithmetic on arrays; convert one with to_vector(x).
