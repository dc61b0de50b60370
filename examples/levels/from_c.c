/* cc from_c.c $(pkg-config --cflags --libs omnum) && ./a.out [DEVICE] */
#include <omnum/omnum.h>
#include <stdio.h>
#include <stdlib.h>

static void check(om_status status) {
  if (status == OM_OK) return;
  fprintf(stderr, "%s\n", om_last_error());
  exit(1);
}

int main(int count, char** words) {
  const char* device = count > 1 ? words[1] : "cpu";
  const int64_t shape[] = {2, 2};
  float elements[] = {1, 2, 3, 4};
  om_stream* stream = NULL;
  om_array* a = NULL;
  om_array* square = NULL;
  om_array* sum = NULL;

  check(om_stream_create(device, &stream));
  check(om_array_from_host(device, OM_FLOAT32, 2, shape, elements, sizeof elements, stream, &a));
  check(om_matmul(a, a, stream, &square));
  const om_array* operands[] = {square, a};
  check(om_apply("add", 2, operands, stream, &sum));
  om_stream_release(stream);
  om_array_release(a);
  om_array_release(square);

  check(om_array_to_host(sum, elements, sizeof elements));
  om_array_release(sum);
  printf("%g %g %g %g\n", elements[0], elements[1], elements[2], elements[3]);
  return 0;
}
