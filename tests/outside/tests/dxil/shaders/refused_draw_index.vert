// error: DXIL has no input DrawIndex in a vertex shader
#version 460

void main() { gl_Position = vec4(gl_DrawID); }
