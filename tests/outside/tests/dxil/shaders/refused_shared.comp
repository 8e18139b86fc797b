// error: 32772 bytes of workgroup memory, and Direct3D 12 allows 32768
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint word; };
shared uint cells[8193];

void main() { word = atomicAdd(cells[word], 1u); }
