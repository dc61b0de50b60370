subroutine twice(a, n)
  real(8), intent(inout) :: a(n)
  a = 2 * a
end

subroutine twice_unsaid(a, n)
  real(8) :: a(n)
  a = 2 * a
end
