// Multiplies and adds as fast as the device can: on registers alone, in chains that do not wait for each other.
$global $T* data = ($global $T*)(buffer0 + offset) + (group * GROUP + item) * CHAINS;
const $T factor = data[0];
$T chains[CHAINS];
#pragma unroll
for (int i = 0; i < CHAINS; ++i) chains[i] = data[i];
#pragma unroll 4
for (int step = 0; step < steps; ++step) {
#pragma unroll
  for (int i = 0; i < CHAINS; ++i) chains[i] = @multiply_add(chains[i], factor, chains[i]);
}
#pragma unroll
for (int i = 0; i < CHAINS; ++i) data[i] = chains[i];
