//! The cache saves time, and whatever is wrong with it only costs time.

use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use gpu_graph::__private::finish_builds;
use gpu_graph::{Buffer, Context, gpu_graph};

use super::settling::Stirring;
use crate::support::{Result, is_alone};

/// PoCL's binaries are only kept where it has no cache of its own.
const NO_OTHER_CACHE: (&str, &str) = ("POCL_KERNEL_CACHE", "0");

gpu_graph! {
    graph Set(x: &mut Buffer<u32>) {
        const VALUE: u32;
        unsafe kernels inline "kernel void set(global uint *x) { x[get_global_id(0)] = VALUE; }";
        set[x.len()](x);
    }
}

fn with_cache(folder: &Path) -> Result<Context> {
    Ok(Context::builder().optimize(true).cache(Some(folder.into())).open()?)
}

/// Runs a graph in a new context, and returns how many builds that took.
fn builds_in(ctx: Context, value: u32) -> Result<u64> {
    let (graph, mut x) = (Set::new(&ctx, value)?, ctx.zeros::<u32>(5)?);
    graph.run(&mut x)?;
    assert_eq!(x.to_vec()?, [value; 5]);
    Ok(ctx.stats().builds)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder.join("gpu-graph-cache"))?.map(|entry| Ok(entry?.path())).collect()
}

#[test]
fn a_binary_is_kept_for_its_own_constants_and_for_its_own_user() -> Result {
    if is_alone(&[NO_OTHER_CACHE]) {
        let folder = tempfile::tempdir()?;
        let builds = |value| builds_in(with_cache(folder.path())?, value);
        assert_eq!([builds(1)?, builds(1)?, builds(2)?], [1, 0, 1]);
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let own = folder.path().join("gpu-graph-cache");
            for path in entries(folder.path())?.iter().chain([&own]) {
                assert_eq!(fs::metadata(path)?.permissions().mode() & 0o077, 0, "{path:?}");
            }
            fs::set_permissions(&own, fs::Permissions::from_mode(0o777))?;
            assert_eq!(builds(1)?, 1);
        }
    }
    Ok(())
}

#[test]
fn a_damaged_entry_is_built_again_and_replaced() -> Result {
    if is_alone(&[NO_OTHER_CACHE]) {
        let folder = tempfile::tempdir()?;
        let builds = || builds_in(with_cache(folder.path())?, 3);
        builds()?;
        let [entry] = &entries(folder.path())?[..] else { panic!("there is one program") };
        let whole = fs::read(entry)?;
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&[][..], &whole[..whole.len() - 1], &flipped] {
            fs::write(entry, damaged)?;
            assert_eq!(builds()?, 1);
        }
        assert_eq!(builds()?, 0);
        fs::remove_file(entry)?;
        fs::create_dir(entry)?;
        assert_eq!(builds()?, 1);
    }
    Ok(())
}

#[test]
fn a_place_that_cannot_be_written_is_done_without() -> Result {
    if is_alone(&[NO_OTHER_CACHE]) {
        let file = tempfile::NamedTempFile::new()?;
        for place in [file.path(), &file.path().join("below"), Path::new("/proc/self")] {
            assert_eq!(builds_in(with_cache(place)?, 4)?, 1, "{place:?}");
        }
    }
    Ok(())
}

#[test]
fn eight_threads_may_fill_one_folder_at_once() -> Result {
    if is_alone(&[NO_OTHER_CACHE]) {
        let folder = tempfile::tempdir()?;
        let builds = |value| builds_in(with_cache(folder.path())?, value);
        thread::scope(|scope| {
            let all: Vec<_> = (0..8).map(|n| scope.spawn(move || builds(n % 2))).collect();
            all.into_iter().try_for_each(|thread| thread.join().unwrap().map(drop))
        })?;
        assert_eq!((builds(0)?, builds(1)?, entries(folder.path())?.len()), (0, 0, 2));
    }
    Ok(())
}

#[test]
fn the_environment_names_the_folder() -> Result {
    let folder = tempfile::tempdir()?;
    if is_alone(&[NO_OTHER_CACHE, ("GPU_GRAPH_CACHE", folder.path().to_str().unwrap())]) {
        assert_eq!([builds_in(Context::open()?, 5)?, builds_in(Context::open()?, 5)?], [1, 0]);
        assert_eq!(builds_in(Context::builder().cache(None).open()?, 5)?, 1);
    } else {
        assert_eq!(entries(folder.path())?.len(), 1);
    }
    Ok(())
}

#[test]
fn it_is_on_by_default_and_can_be_switched_off() -> Result {
    let folder = tempfile::tempdir()?;
    let home = (
        if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" },
        folder.path().to_str().unwrap(),
    );
    if is_alone(&[NO_OTHER_CACHE, home, ("GPU_GRAPH_CACHE", "off")]) {
        let want = if env::var_os("GPU_GRAPH_CACHE").is_some() { [1, 1] } else { [1, 0] };
        assert_eq!([builds_in(Context::open()?, 6)?, builds_in(Context::open()?, 6)?], want);
    } else {
        assert!(entries(folder.path()).is_err() && !Path::new("off").exists());
        is_alone(&[NO_OTHER_CACHE, home, ("GPU_GRAPH_CACHE", "")]);
        assert_eq!(entries(folder.path())?.len(), 1);
    }
    Ok(())
}

#[test]
fn a_later_context_starts_with_what_tuning_has_found() -> Result {
    let folder = tempfile::tempdir()?;
    let settle = || -> Result<_> {
        let ctx = with_cache(folder.path())?;
        let mut stirring = Stirring::new(&ctx)?;
        let launches = stirring.settle(&ctx)?;
        finish_builds(&ctx);
        Ok((launches, stirring.graph.explain()))
    };
    let ((first, found), (second, recalled)) = (settle()?, settle()?);
    assert!(first > 10 && second <= 2, "{first} and then {second} launches");
    assert_eq!(found, recalled);
    Ok(())
}
