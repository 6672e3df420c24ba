//! Finds out whether a policy file is still open for writing, since a half-written one may be valid and lack its denies.
//!
//! Linux has two sources. `/proc` shows what this user's processes hold open. inotify shows what any user writes, from
//! the time that a folder is first watched. Other systems have neither, and no file counts as open there.

#[cfg(target_os = "linux")]
pub use linux::Writers;

#[cfg(not(target_os = "linux"))]
#[derive(Default)]
pub struct Writers;

#[cfg(not(target_os = "linux"))]
impl Writers {
    pub fn watch(&mut self, _: &[std::path::PathBuf]) {}

    pub fn open_file(&mut self, _: &[std::path::PathBuf]) -> Option<std::path::PathBuf> {
        None
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::HashMap,
        ffi::OsStr,
        fs,
        mem::MaybeUninit,
        os::{
            fd::OwnedFd,
            unix::{ffi::OsStrExt, fs::MetadataExt},
        },
        path::{Path, PathBuf},
    };

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    const MOST_DESCRIPTORS: usize = 200_000;
    const MOST_FILES: usize = 4096;

    pub struct Writers {
        /// This is absent if the system has no inotify instance to spare.
        events: Option<OwnedFd>,
        folders: HashMap<i32, PathBuf>,
        open: HashMap<PathBuf, OpenFile>,
    }

    #[derive(Default)]
    struct OpenFile {
        handles: u32,
        is_modified: bool,
    }

    impl Default for Writers {
        fn default() -> Self {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            Self { events, folders: HashMap::new(), open: HashMap::new() }
        }
    }

    impl Writers {
        /// Takes in what has happened, and watches the folders of these files from now on. No path holds a link.
        pub fn watch(&mut self, files: &[PathBuf]) {
            self.read_events();
            let Some(events) = &self.events else { return };
            let flags =
                WatchFlags::OPEN | WatchFlags::MODIFY | WatchFlags::CLOSE | WatchFlags::MOVE | WatchFlags::DELETE;
            let add = |folder: &Path| Some((inotify::add_watch(events, folder, flags).ok()?, folder.to_owned()));
            let folders: HashMap<_, _> = files.iter().filter_map(|file| add(file.parent()?)).collect();
            for gone in self.folders.keys().filter(|watch| !folders.contains_key(watch)) {
                let _ = inotify::remove_watch(events, *gone);
            }
            self.folders = folders;
        }

        /// One of the files that something has open for writing.
        pub fn open_file(&mut self, files: &[PathBuf]) -> Option<PathBuf> {
            self.read_events();
            let seen = files.iter().find(|file| self.open.get(*file).is_some_and(|open| open.is_modified));
            seen.cloned().or_else(|| open_in_proc(files))
        }

        fn read_events(&mut self) {
            let Some(events) = &self.events else { return };
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(events, &mut buffer);
            // More than the kernel's queue holds, so that a busy folder cannot keep this going.
            for _ in 0..1 << 16 {
                let Ok(event) = reader.next() else { return };
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                match self.folders.get(&event.wd()).zip(name) {
                    Some((folder, name)) => note(&mut self.open, folder.join(name), event.events()),
                    None if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => self.open.clear(),
                    None => {}
                }
            }
        }
    }

    /// A change with no handle, such as a new modification time, has no close to wait for.
    fn note(open: &mut HashMap<PathBuf, OpenFile>, path: PathBuf, event: ReadFlags) {
        if event.contains(ReadFlags::OPEN) && open.len() < MOST_FILES {
            let file = open.entry(path).or_default();
            file.handles = file.handles.saturating_add(1);
        } else if let Some(file) = open.get_mut(&path) {
            if event.contains(ReadFlags::MODIFY) {
                file.is_modified = true;
            } else if event.contains(ReadFlags::CLOSE_NOWRITE) && file.handles > 1 {
                file.handles -= 1;
            } else {
                open.remove(&path);
            }
        }
    }

    fn open_in_proc(files: &[PathBuf]) -> Option<PathBuf> {
        const WRITE_PERMISSION: u32 = 0o200;
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let is_process = |entry: &fs::DirEntry| entry.file_name().as_bytes().iter().all(u8::is_ascii_digit);
        let processes = entries("/proc".into()).filter(|entry| !files.is_empty() && is_process(entry));
        processes.flat_map(|process| entries(process.path().join("fd"))).take(MOST_DESCRIPTORS).find_map(|descriptor| {
            let file = fs::read_link(descriptor.path()).ok().filter(|target| files.contains(target))?;
            // The link's own permissions say how the file was opened.
            (descriptor.metadata().ok()?.mode() & WRITE_PERMISSION != 0).then_some(file)
        })
    }
}
