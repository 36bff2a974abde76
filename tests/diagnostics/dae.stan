transformed data {
  array[1] vector[1] y = dae(f, [1]', [0]', 0, {1}); // error: dae is not implemented: mcmcc has no differential-algebraic equations
}
