//! The executor notices what it is there to notice.

use ptx_run::{Argument, Device, ErrorKind, Executor, Launch};

/// Runs `body` in 64 threads, with `%t` the thread's index and `%out` its word of a buffer.
fn launch(body: &str) -> Result<Launch, ErrorKind> {
    let text = format!(
        ".shared .align 4 .b8 tile[256];
        .entry k(.param .u64 buffer) {{
            .reg .b32 %t, %a, %b; .reg .b64 %out; .reg .pred %p;
            mov.u32 %t, %tid.x; ld.param.u64 %out, [buffer]; mad.wide.u32 %out, %t, 4, %out; setp.lt.u32 %p, %t, 8;
            {body}
        }}"
    );
    let (kernel, arguments, buffers) = ("k".into(), vec![Argument::Buffer(0)], vec![vec![0; 256]]);
    let mut launch = Launch { kernel, grid: [1; 3], block: [64, 1, 1], arguments, buffers, ..Launch::default() };
    Executor { budget: 100_000 }.run(&text, &mut launch).map_err(|error| error.kind)?;
    Ok(launch)
}

/// The words of the buffer afterwards.
fn run(body: &str) -> Result<Vec<u32>, ErrorKind> {
    Ok(launch(body)?.buffers[0].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

#[test]
fn mistakes_are_errors() {
    for (kind, body) in [
        (ErrorKind::Text, "mma.sync.aligned %a, %b;"),
        (ErrorKind::Text, "add.cc.u32 %a, %t, %t;"),
        (ErrorKind::Text, "bra nowhere;"),
        (ErrorKind::Bounds, "st.global.u32 [%out+4], %t;"),
        (ErrorKind::Bounds, "ld.shared.u32 %a, [tile+256];"),
        (ErrorKind::Bounds, "ld.local.u32 %a, [tile];"),
        (ErrorKind::Fault, "@%p ld.global.v2.u32 {%a, %b}, [%out];"),
        (ErrorKind::Fault, "ld.global.nc.u32 %a, [%out]; st.global.u32 [%out], %a;"),
        (ErrorKind::Fault, "vote.sync.ballot.b32 %a, %p, 255;"),
        (ErrorKind::Deadlock, "@%p vote.sync.ballot.b32 %a, %p, -1; bar.sync 0;"),
        (ErrorKind::Deadlock, "@%p bar.sync 0;\n@!%p bar.sync 0;"),
        (ErrorKind::Exhausted, "again: bra again;"),
    ] {
        assert_eq!(run(body), Err(kind), "{body}");
    }
}

#[test]
fn only_accesses_with_no_barrier_between_them_race() {
    let races = |barrier: &str| {
        let body = format!("@%p st.global.u32 [%out+128], %t; {barrier} ld.global.u32 %a, [%out];");
        launch(&body).unwrap().has_race
    };
    assert!(races("") && !races("bar.sync 0;"));
}

#[test]
fn a_missing_barrier_gives_wrong_values() {
    let reversed = |barrier: &str| {
        run(&format!(
            "mov.u32 %b, tile; mad.lo.u32 %a, %t, 4, %b; st.shared.u32 [%a], %t; {barrier}
            mad.lo.s32 %a, %t, -4, %b; ld.shared.u32 %a, [%a+252]; st.global.u32 [%out], %a;"
        ))
    };
    let expected = Ok((0..64).rev().collect());
    assert_eq!(reversed("bar.sync 0;"), expected);
    assert_ne!(reversed(""), expected);
}
