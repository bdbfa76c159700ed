// The polyphase filterbank of kernels/operations/channelise.hpp, around the library's transform:
//
//   ring of input -fold-> [block][input][coarse channel][point] -transform-> -arrange-> [row][input][channel] -detect->
//
// The rows are a ring of ROWS blocks, and the spectra one of SPECTRA.

/// A work-item detects this many outputs at a time, so that each value loaded serves several of them.
#define RUN 8

/// Neighbouring work-items take values that lie side by side in the ring. `start` is where the first window starts.
KERNEL(GROUP_SIZE)
fold(__global const float2* ring, uint mask, __global const float* prototype, uint start, uint blocks,
     __global float2* folded) {
  const uint id = get_global_id(0), input = get_global_id(1);
  const uint coarse = id % COARSE_USED, n = id / COARSE_USED % LENGTH, block = id / COARSE_USED / LENGTH;
  if (block >= blocks) return;
  const uint place = COARSE_DESCEND ? COARSE_CHANNELS - 1 - FIRST_COARSE - coarse : FIRST_COARSE + coarse;
  if (COARSE_CHANNELS == 1) ring += input * ((size_t)mask + 1);
  float2 sum = 0;
  UNROLLED(tap, TAPS) {
    const uint position = start + (block + tap) * LENGTH + n;
    const uint at = COARSE_CHANNELS == 1 ? position : (position * INPUTS + input) * COARSE_CHANNELS + place;
    sum += prototype[tap * LENGTH + n] * ring[at & mask];
  }
  folded[(((size_t)block * INPUTS + input) * COARSE_USED + coarse) * LENGTH + n] = sum;
}

/// Puts the channels that are kept in rising order of frequency.
KERNEL(GROUP_SIZE)
arrange(__global const float2* bins, uint blocks, uint first_row, __global float2* rows) {
  const uint channel = get_global_id(0) % CHANNELS, block = get_global_id(0) / CHANNELS, input = get_global_id(1);
  if (block >= blocks) return;
  const uint fine = FIRST_CHANNEL - FIRST_COARSE * LENGTH + channel;
  const uint bin = fine / LENGTH * LENGTH + (fine % LENGTH + LENGTH - LENGTH / 2) % LENGTH;
  rows[((size_t)((first_row + block) % ROWS) * INPUTS + input) * CHANNELS + channel] =
      bins[((size_t)block * INPUTS + input) * COARSE_USED * LENGTH + bin];
}

INLINE float2 next_voltage(__global const float2* column, uint* row) {
  const float2 voltage = column[(size_t)*row * (INPUTS * CHANNELS)];
  *row = *row + 1 == ROWS ? 0 : *row + 1;
  return voltage;
}

/// Adds the powers of RUN outputs of one channel and input, the first of which reads from `row` on.
INLINE void add_powers(__global const float2* column, uint row, __global const float2* filter, uint taps,
                       float* powers) {
  float2 outputs[RUN];
  if (taps == 0) {
    UNROLLED(i, RUN) outputs[i] = next_voltage(column, &row);
  } else {
    float2 window[RUN - 1 + TAP_GROUP];
    UNROLLED(i, RUN) outputs[i] = 0;
    UNROLLED(i, RUN - 1) window[i] = next_voltage(column, &row);
    for (uint first = 0; first < taps; first += TAP_GROUP) {
      UNROLLED(j, TAP_GROUP) window[RUN - 1 + j] = next_voltage(column, &row);
      UNROLLED(j, TAP_GROUP) {
        const float2 tap = filter[(size_t)(first + j) * CHANNELS];
        UNROLLED(i, RUN) {
          const float2 x = window[i + j];
          outputs[i] =
              (float2)(fma(-tap.y, x.y, fma(tap.x, x.x, outputs[i].x)), fma(tap.y, x.x, fma(tap.x, x.y, outputs[i].y)));
        }
      }
      UNROLLED(i, RUN - 1) window[i] = window[i + TAP_GROUP];
    }
  }
  UNROLLED(i, RUN) powers[i] = fma(outputs[i].x, outputs[i].x, fma(outputs[i].y, outputs[i].y, powers[i]));
}

/// A work-item takes one channel through `share` spectra. The job has `count` outputs, of which the first reads from
/// `first_row` on and comes after `added` others of its spectrum. A spectrum's outputs are added one by one in their
/// order, so that its rounding does not depend on where jobs end.
KERNEL(GROUP_SIZE)
detect(__global const float2* rows, uint first_row, __global const float2* filter, uint taps, uint count, uint added,
       uint share, uint first_spectrum, __global float* spectra) {
  const uint channel = get_global_id(0) % CHANNELS;
  uint spectrum = get_global_id(0) / CHANNELS * share;
  const uint begin = spectrum == 0 ? 0 : spectrum * AVERAGE - added;
  const uint end = min((spectrum + share) * AVERAGE - added, count);
  if (begin >= end) return;
  if (spectrum > 0) added = 0;
  spectrum = (first_spectrum + spectrum) % SPECTRA;
  spectra += channel;
  float sum = added > 0 ? spectra[(size_t)spectrum * CHANNELS] : 0;
  for (uint first = begin; first < end; first += RUN) {
    float powers[RUN];
    UNROLLED(i, RUN) powers[i] = 0;
    for (uint input = 0; input < INPUTS; ++input) {
      add_powers(rows + (size_t)input * CHANNELS + channel, (first_row + first) % ROWS, filter + channel, taps, powers);
    }
    UNROLLED(i, RUN) {
      sum += powers[i];
      const bool is_whole = ++added == AVERAGE;
      if (first + i < end && (is_whole || first + i + 1 == end)) {
        spectra[(size_t)spectrum * CHANNELS] = sum <= LARGEST_SUM ? sum : NAN;
      }
      if (is_whole) {
        spectrum = spectrum + 1 == SPECTRA ? 0 : spectrum + 1;
        added = 0;
        sum = 0;
      }
    }
  }
}
