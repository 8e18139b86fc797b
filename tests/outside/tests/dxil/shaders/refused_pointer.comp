// error: shader.comp:8: DXIL has no physical pointers
#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 1) in;
layout(buffer_reference) buffer Cell { uint value; };
layout(push_constant) uniform Push { Cell cell; };

void main() { cell.value = 1u; }
