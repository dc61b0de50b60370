// c++ -std=c++17 from_cpp.cpp $(pkg-config --cflags --libs omnum) && ./a.out [DEVICE]
#include <iostream>
#include <omnum/omnum.hpp>

int main(int count, char** words) try {
  const std::string device = count > 1 ? words[1] : "cpu";
  const om::Tensor<float> a({1, 2, 3, 4}, {2, 2}, device);
  om::Tensor<float> b = 2 * a.matmul(a.transpose()) - 1;
  b += a;
  b[0][1].assign(0);

  const om::Stream stream(device);
  b = b.mul(0.5F, stream);
  if (device == "cpu") {
    b = -b;
  } else {
    const om::Kernel negate("kernel void negate(global T* x) { x[get_global_id(0)] *= -1; }");
    negate({{b.size()}}, b);
  }
  for (const float each : b.to_vector()) std::cout << each << ' ';
  std::cout << b.astype<int>().sum() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
