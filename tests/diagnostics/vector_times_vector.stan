transformed data {
  vector[2] v = [1, 2]';
  v = v * v; // error: '*' cannot take a vector and a vector
}
// hint: To work element by element, write .* or ./ or .^ instead.
