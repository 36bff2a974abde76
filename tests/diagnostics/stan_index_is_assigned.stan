model {
  array[3] int next = {2, 3, 1};
  next[size(next)] = 2;
  next[next[2]] = 1; // error: 'next' is assigned to here, so it cannot also be in an index on the left
}
