//! What DXIL and PTX share, in the interpreter, and the printed PTX on the executor.

mod executor;
mod legalize;
mod masks;
mod operands;
mod ptx;
