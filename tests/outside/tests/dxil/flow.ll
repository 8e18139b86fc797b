; What a program of regions and exits needs around its `@main`, for LLVM to run its 32 invocations in turn on the CPU.
; The buffer goes to standard output.

%dx.types.Handle = type { ptr }

@invocation = global i32 0
@buffer = global [128 x i8] zeroinitializer, align 4

declare i64 @write(i32, ptr, i64)
declare void @abort()

define i32 @dispatch() {
entry:
  br label %next
next:
  call void @main()
  %done = load i32, ptr @invocation
  %count = add i32 %done, 1
  store i32 %count, ptr @invocation
  %more = icmp ult i32 %count, 32
  br i1 %more, label %next, label %report
report:
  call i64 @write(i32 1, ptr @buffer, i64 128)
  ret i32 0
}

define %dx.types.Handle @dx.op.createHandle(i32, i8, i32, i32, i1) {
  ret %dx.types.Handle zeroinitializer
}

define i32 @dx.op.flattenedThreadIdInGroup.i32(i32) {
  %index = load i32, ptr @invocation
  ret i32 %index
}

define void @dx.op.bufferStore.i32(i32, %dx.types.Handle, i32 %offset, i32, i32 %value, i32, i32, i32, i8) {
  %address = getelementptr i8, ptr @buffer, i32 %offset
  store i32 %value, ptr %address
  ret void
}

define i32 @dx.op.tertiary.i32(i32 %opcode, i32 %a, i32 %b, i32 %c) {
  switch i32 %opcode, label %other [i32 49, label %UMad  i32 52, label %Ubfe]
UMad:
  %product = mul i32 %a, %b
  %sum = add i32 %product, %c
  ret i32 %sum
Ubfe:
  %shifted = lshr i32 %c, %b
  %higher = shl i32 -1, %a
  %mask = xor i32 %higher, -1
  %field = and i32 %shifted, %mask
  ret i32 %field
other:
  call void @abort()
  unreachable
}
