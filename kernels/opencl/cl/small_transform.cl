// Transforms of up to LARGEST_RADIX points in one work-item's registers. Sizes, strides and steps must be constants, so
// that the loops unroll and the roots of unity are worked out by the compiler.

#define LARGEST_RADIX 32

/// exp(-2 pi i step / size), exact at quarter turns. A compiler folds this series, but need not fold cos and sin.
INLINE float2 root_of_unity(int step, int size) {
  const int quarters = (8 * step + size) / (2 * size);
  const float x = (4 * step - quarters * size) * M_PI_2_F / size, y = x * x;
  const float2 z = (float2)(1 - y / 2 * (1 - y / 12 * (1 - y / 30 * (1 - y / 56))),
                            -x * (1 - y / 6 * (1 - y / 20 * (1 - y / 42 * (1 - y / 72)))));
  const float2 turned = quarters & 1 ? times_minus_i(z) : z;
  return quarters & 2 ? -turned : turned;
}

/// Transforms v[0], v[stride], ... by the definition. Points n and size - n share their products, as do such bins.
INLINE void direct_transform(float2* v, int size, int stride) {
  float2 roots[LARGEST_RADIX], sums[LARGEST_RADIX / 2], differences[LARGEST_RADIX / 2];
  UNROLLED(n, size) roots[n] = root_of_unity(n, size);
  const int pairs = (size - 1) / 2;
  UNROLLED(n, pairs) {
    sums[n] = v[(n + 1) * stride] + v[(size - n - 1) * stride];
    differences[n] = times_minus_i(v[(size - n - 1) * stride] - v[(n + 1) * stride]);
  }
  const float2 first = v[0], middle = v[size / 2 * stride];
  UNROLLED(k, size / 2 + 1) {
    // Adding to -0 costs nothing, unlike adding to 0.
    float2 even = size % 2 ? first : k % 2 ? first - middle : first + middle, odd = -0.0f;
    UNROLLED(n, pairs) {
      const float2 w = roots[(n + 1) * k % size];
      if (w.x != 0) even += w.x * sums[n];
      if (w.y != 0) odd += w.y * differences[n];
    }
    v[(size - k) % size * stride] = even - odd;
    v[k * stride] = even + odd;
  }
}

/// Transforms v[row][column] down its columns and then along its rows, with the shape as near a square as can be.
INLINE void small_transform(float2* v, int size) {
  const int rows = size % 5 == 0 && size >= 25 ? 5 : size % 4 == 0 ? 4 : size % 3 == 0 ? 3 : size % 2 == 0 ? 2 : 1;
  const int columns = size / rows;
  UNROLLED(column, columns) direct_transform(v + column, rows, columns);
  UNROLLED(i, size) {
    const int step = (i / columns) * (i % columns);
    if (step != 0) v[i] = times(v[i], root_of_unity(step, size));
  }
  UNROLLED(row, rows) direct_transform(v + row * columns, columns, 1);
  float2 ordered[LARGEST_RADIX];
  UNROLLED(k, size) ordered[k] = v[k % rows * columns + k / rows];
  UNROLLED(k, size) v[k] = ordered[k];
}
