//! Launches the kernels of `kernels/expand.cu`. A reader does so by itself; `gpu-check` times them alone.

use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg, sys};
use cudarc::nvrtc::Ptx;
use framefeed_core::{Dtype, Result};

use crate::Gpu;
use crate::failure::ExplainFailure;

const PTX: &str = include_str!("../kernels/expand.ptx");
const BLOCK_THREADS: u32 = 256;
/// A few times what the largest GPUs run at once. With more, each would set up for too few cells.
const MOST_THREADS: u32 = 1 << 20;
/// The values that one instruction moves, where a frame is a whole number of them.
const PACK: u32 = 4;

/// The arguments of one launch.
pub struct Launch {
    /// The frames, as rows of `f32`.
    pub frames: sys::CUdeviceptr,
    /// The number of frames.
    pub num_frames: u32,
    /// The values of a frame.
    pub width: u32,
    /// The frames of context before each sample.
    pub left: u32,
    /// For each cell of the result, the frames that it is made of.
    pub cells: sys::CUdeviceptr,
    /// The number of cells.
    pub num_cells: u32,
    /// The means and then the inverse deviations, or null for none.
    pub normalizer: sys::CUdeviceptr,
    /// The result.
    pub out: sys::CUdeviceptr,
    /// The values of a sample: a frame with its context.
    pub dim: u32,
    /// The type of the result's values.
    pub dtype: Dtype,
}

/// The kernels, each with its type and its pack.
pub struct Kernels(Vec<((Dtype, u32), CudaFunction)>);

impl Kernels {
    /// Loads them onto a GPU.
    pub fn load(gpu: &Gpu) -> Result<Self> {
        let module = gpu.context().load_module(Ptx::from_src(PTX)).trying_to("load the kernels")?;
        let variants = [Dtype::F32, Dtype::F64, Dtype::F16, Dtype::Bf16]
            .into_iter()
            .flat_map(|dtype| [(dtype, 1), (dtype, PACK)]);
        let load =
            |(dtype, pack)| Ok(((dtype, pack), module.load_function(&format!("expand_{dtype}_{pack}"))?));
        variants.map(load).collect::<Result<_, _>>().map(Self).trying_to("find a kernel")
    }

    /// Queues the kernel that expands frames into samples.
    ///
    /// # Safety
    /// Until the stream has run it, each pointer must be the start of an allocation that holds, in
    /// turn, `num_frames × width` floats, `num_cells` cells, `2 × width` floats and `num_cells × dim`
    /// values. `dim` must be a multiple of `width`, and neither 0. The cells may hold anything.
    pub unsafe fn launch(&self, stream: &CudaStream, launch: &Launch) -> Result<()> {
        let &Launch { frames, num_frames, width, left, cells, num_cells, normalizer, out, dim, dtype } =
            launch;
        if num_cells == 0 {
            return Ok(());
        }
        let pack = if width.is_multiple_of(PACK) { PACK } else { 1 };
        let (_, kernel) =
            self.0.iter().find(|(variant, _)| *variant == (dtype, pack)).expect("all were loaded");
        let (width, dim) = (width / pack, dim / pack);
        // The passes are equally large, so that the last is not nearly empty.
        let cells_per_pass = num_cells.div_ceil(num_cells.div_ceil((MOST_THREADS / dim).max(1)));
        let shape = [num_frames, width, left, dim, num_cells, cells_per_pass];
        let config = LaunchConfig {
            grid_dim: ((cells_per_pass * dim).div_ceil(BLOCK_THREADS), 1, 1),
            block_dim: (BLOCK_THREADS, 1, 1),
            shared_mem_bytes: 0,
        };
        let mut arguments = stream.launch_builder(kernel);
        arguments.arg(&frames).arg(&cells).arg(&normalizer).arg(&out).arg(&shape);
        // SAFETY: these are the kernel's parameters, and the caller vouches for the pointers.
        unsafe { arguments.launch(config) }.map(|_| ()).trying_to("launch a kernel")
    }
}
