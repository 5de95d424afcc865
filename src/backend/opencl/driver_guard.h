/* A driver's threads and locks do not survive a fork, so in the child its calls hang or crash. These macros make each
 * call that the library uses fail there instead, which the callers handle like any other driver failure. A test checks
 * that none is missing.
 *
 * NVIDIA's driver crashes when several threads queue work at once. So once such a device is open, the calls that queue
 * work, or change what it refers to, take turns. Builds and waits for events do not. */
#ifndef TN_BACKEND_OPENCL_DRIVER_GUARD_H
#define TN_BACKEND_OPENCL_DRIVER_GUARD_H

#include <CL/cl.h>
#include <stdbool.h>

enum { TN__CL_FORKED = -30000 }; /* an error code that no driver has */

/* False in a process that was forked after this had been called. */
bool tn__cl_may_call(void);

/* The first starts the turns, for good. The others go around a call, and pass its result on. */
void tn__cl_take_turns(void);
void tn__cl_begin_turn(void);
cl_int tn__cl_end_turn(cl_int code);
void *tn__cl_end_making(void *made);

/* Comes before a call whose place in a queue's order matters; see backlog.h. */
void tn__cl_await_backlog(void);

#ifdef TN__GUARD_OPENCL /* not in tests, which define these functions to stand in for a driver */
#define TN__CL_CALL(call) (tn__cl_may_call() ? (call) : TN__CL_FORKED)
#define TN__CL_MAKE(call, code) (tn__cl_may_call() ? (call) : (*(code) = TN__CL_FORKED, NULL))
#define TN__CL_IN_TURN(call) TN__CL_CALL((tn__cl_begin_turn(), tn__cl_end_turn(call)))
#define TN__CL_IN_ORDER(call) (tn__cl_await_backlog(), TN__CL_IN_TURN(call))
#define TN__CL_MAKE_IN_TURN(call, code) TN__CL_MAKE((tn__cl_begin_turn(), tn__cl_end_making(call)), code)

#define clBuildProgram(...) TN__CL_CALL(clBuildProgram(__VA_ARGS__))
#define clEnqueueBarrierWithWaitList(...) TN__CL_IN_ORDER(clEnqueueBarrierWithWaitList(__VA_ARGS__))
#define clEnqueueCopyBuffer(...) TN__CL_IN_ORDER(clEnqueueCopyBuffer(__VA_ARGS__))
#define clEnqueueMarkerWithWaitList(...) TN__CL_IN_ORDER(clEnqueueMarkerWithWaitList(__VA_ARGS__))
#define clEnqueueMigrateMemObjects(...) TN__CL_IN_ORDER(clEnqueueMigrateMemObjects(__VA_ARGS__))
#define clEnqueueNDRangeKernel(...) TN__CL_IN_ORDER(clEnqueueNDRangeKernel(__VA_ARGS__))
#define clEnqueueReadBuffer(...) TN__CL_IN_ORDER(clEnqueueReadBuffer(__VA_ARGS__))
#define clEnqueueReadBufferRect(...) TN__CL_IN_ORDER(clEnqueueReadBufferRect(__VA_ARGS__))
#define clEnqueueUnmapMemObject(...) TN__CL_IN_ORDER(clEnqueueUnmapMemObject(__VA_ARGS__))
#define clEnqueueWriteBuffer(...) TN__CL_IN_ORDER(clEnqueueWriteBuffer(__VA_ARGS__))
#define clEnqueueWriteBufferRect(...) TN__CL_IN_ORDER(clEnqueueWriteBufferRect(__VA_ARGS__))
#define clFinish(...) TN__CL_IN_ORDER(clFinish(__VA_ARGS__))
#define clFlush(...) TN__CL_IN_ORDER(clFlush(__VA_ARGS__))
#define clGetCommandQueueInfo(...) TN__CL_CALL(clGetCommandQueueInfo(__VA_ARGS__))
#define clGetDeviceIDs(...) TN__CL_CALL(clGetDeviceIDs(__VA_ARGS__))
#define clGetDeviceInfo(...) TN__CL_CALL(clGetDeviceInfo(__VA_ARGS__))
#define clGetEventInfo(...) TN__CL_CALL(clGetEventInfo(__VA_ARGS__))
#define clGetEventProfilingInfo(...) TN__CL_CALL(clGetEventProfilingInfo(__VA_ARGS__))
#define clGetKernelArgInfo(...) TN__CL_CALL(clGetKernelArgInfo(__VA_ARGS__))
#define clGetKernelInfo(...) TN__CL_CALL(clGetKernelInfo(__VA_ARGS__))
#define clGetKernelWorkGroupInfo(...) TN__CL_CALL(clGetKernelWorkGroupInfo(__VA_ARGS__))
#define clGetMemObjectInfo(...) TN__CL_CALL(clGetMemObjectInfo(__VA_ARGS__))
#define clGetPlatformIDs(...) TN__CL_CALL(clGetPlatformIDs(__VA_ARGS__))
#define clGetPlatformInfo(...) TN__CL_CALL(clGetPlatformInfo(__VA_ARGS__))
#define clGetProgramBuildInfo(...) TN__CL_CALL(clGetProgramBuildInfo(__VA_ARGS__))
#define clGetProgramInfo(...) TN__CL_CALL(clGetProgramInfo(__VA_ARGS__))
#define clReleaseCommandQueue(...) TN__CL_CALL(clReleaseCommandQueue(__VA_ARGS__))
#define clReleaseContext(...) TN__CL_CALL(clReleaseContext(__VA_ARGS__))
#define clReleaseEvent(...) TN__CL_CALL(clReleaseEvent(__VA_ARGS__))
#define clReleaseKernel(...) TN__CL_CALL(clReleaseKernel(__VA_ARGS__))
#define clReleaseMemObject(...) TN__CL_IN_ORDER(clReleaseMemObject(__VA_ARGS__))
#define clReleaseProgram(...) TN__CL_CALL(clReleaseProgram(__VA_ARGS__))
#define clRetainCommandQueue(...) TN__CL_CALL(clRetainCommandQueue(__VA_ARGS__))
#define clRetainContext(...) TN__CL_CALL(clRetainContext(__VA_ARGS__))
#define clRetainEvent(...) TN__CL_CALL(clRetainEvent(__VA_ARGS__))
#define clRetainMemObject(...) TN__CL_CALL(clRetainMemObject(__VA_ARGS__))
#define clRetainProgram(...) TN__CL_CALL(clRetainProgram(__VA_ARGS__))
#define clSetKernelArg(...) TN__CL_IN_TURN(clSetKernelArg(__VA_ARGS__))
#define clWaitForEvents(...) TN__CL_CALL(clWaitForEvents(__VA_ARGS__))

#define clCreateBuffer(a, b, c, d, code) TN__CL_MAKE_IN_TURN(clCreateBuffer(a, b, c, d, code), code)
#define clCreateCommandQueue(a, b, c, code) TN__CL_MAKE(clCreateCommandQueue(a, b, c, code), code)
#define clCreateContext(a, b, c, d, e, code) TN__CL_MAKE(clCreateContext(a, b, c, d, e, code), code)
#define clCreateKernel(a, b, code) TN__CL_MAKE_IN_TURN(clCreateKernel(a, b, code), code)
#define clCreateProgramWithBinary(a, b, c, d, e, f, code)                                                              \
    TN__CL_MAKE(clCreateProgramWithBinary(a, b, c, d, e, f, code), code)
#define clCreateProgramWithSource(a, b, c, d, code) TN__CL_MAKE(clCreateProgramWithSource(a, b, c, d, code), code)
#define clEnqueueMapBuffer(a, b, c, d, e, f, g, h, i, code)                                                            \
    (tn__cl_await_backlog(), TN__CL_MAKE_IN_TURN(clEnqueueMapBuffer(a, b, c, d, e, f, g, h, i, code), code))
#endif

#endif
