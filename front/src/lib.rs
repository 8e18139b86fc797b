//! Readers: SPIR-V words and WGSL text become a [`shirr_ir::Module`].
//!
//! A reader accepts any bytes and answers with a module or a located error. It never optimizes and knows no target.
