# julia from_julia.jl LIBRARY [DEVICE]
const libomnum = ARGS[1]
const device = get(ARGS, 2, "cpu")
const FLOAT64 = Int32(11)
const Handle = Ptr{Cvoid}

check(status) = status == 0 || error(unsafe_string(@ccall libomnum.om_last_error()::Cstring))

# Julia's arrays lie by columns, so omnum sees each one transposed.
function send(matrix::Matrix{Float64})
    out = Ref{Handle}()
    shape = Int64[reverse(size(matrix))...]
    check(@ccall libomnum.om_array_from_host(device::Cstring, FLOAT64::Int32, 2::Int32, shape::Ptr{Int64},
        matrix::Ptr{Float64}, sizeof(matrix)::Csize_t, C_NULL::Handle, out::Ref{Handle})::Int32)
    out[]
end

function multiply(a, b)
    left, right, out = send(b), send(a), Ref{Handle}()
    check(@ccall libomnum.om_matmul(left::Handle, right::Handle, C_NULL::Handle, out::Ref{Handle})::Int32)
    result = Matrix{Float64}(undef, size(a, 1), size(b, 2))
    check(@ccall libomnum.om_array_to_host(out[]::Handle, result::Ptr{Float64}, sizeof(result)::Csize_t)::Int32)
    foreach(handle -> (@ccall libomnum.om_array_release(handle::Handle)::Cvoid), (left, right, out[]))
    result
end

a, b = [1.0 2 3; 4 5 6], [1.0 0; 0 1; 2 2]
@assert multiply(a, b) == a * b
println(multiply(a, b))
