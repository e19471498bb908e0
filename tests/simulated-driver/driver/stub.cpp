// The toolkit's `stubs/libcuda.so`, which is only for linking: every call fails, even that for an error's text.

#define STUB(NAME) extern "C" int NAME() { return 34; }

STUB(cuInit)
STUB(cuDriverGetVersion)
STUB(cuGetErrorString)
STUB(cuDeviceGetCount)
STUB(cuCtxGetCurrent)
STUB(cuThreadExchangeStreamCaptureMode)
