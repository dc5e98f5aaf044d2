//! A bundle: the files of an export or upload in one stream, whose sizes need not be known in advance.
//!
//! A frame is a 4-byte little-endian length followed by its payload. A file is a frame with its name, frames with its
//! contents, and an empty frame. An empty name ends the stream.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use oncilla_storage::{Error, Result};

use super::{Export, create_output_directory, create_write_error};

const MAX_FRAME_BYTES: usize = 1 << 20;

struct FrameWriter<W>(W);

impl<W: Write> FrameWriter<W> {
    fn write_frame(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(&(bytes.len() as u32).to_le_bytes())?;
        self.0.write_all(bytes)
    }
}

impl<W: Write> Write for FrameWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let payload = &bytes[..bytes.len().min(MAX_FRAME_BYTES)];
        if payload.is_empty() { Ok(0) } else { self.write_frame(payload).map(|()| payload.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Export {
    /// Writes all files to `output` as a bundle, which [`extract_bundle`] reads.
    pub fn write_bundle(&self, output: impl Write + Send) -> Result<()> {
        let mut frame_writer = FrameWriter(output);
        for (file_index, name) in self.list_file_names().iter().enumerate() {
            frame_writer.write_frame(name.as_bytes()).map_err(create_write_error)?;
            self.write_file(file_index, &mut frame_writer)?;
            frame_writer.write_frame(&[]).map_err(create_write_error)?;
        }
        frame_writer.write_frame(&[]).map_err(create_write_error)
    }
}

/// Returns `None` for an empty frame.
fn read_frame(input: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut bytes = match u32::from_le_bytes(length) as usize {
        0 => return Ok(None),
        length @ ..=MAX_FRAME_BYTES => vec![0; length],
        _ => return Err(io::Error::other("the stream is not an export bundle")),
    };
    input.read_exact(&mut bytes).map(|()| Some(bytes))
}

/// Extracts an [`Export::write_bundle`] stream into `directory`, which must be new or empty. Returns the file names.
pub fn extract_bundle(input: &mut impl Read, directory: &Path) -> Result<Vec<String>> {
    create_output_directory(directory)?;
    let mut extract_next_file = || -> io::Result<Option<String>> {
        let Some(name) = read_frame(input)? else { return Ok(None) };
        let name = String::from_utf8(name).ok().filter(|name| !name.contains('/') && !name.starts_with('.'));
        let name = name.ok_or_else(|| io::Error::other("the stream names a file outside the output directory"))?;
        let mut file = File::create_new(directory.join(&name))?;
        while let Some(bytes) = read_frame(input)? {
            file.write_all(&bytes)?;
        }
        Ok(Some(name))
    };
    std::iter::from_fn(|| extract_next_file().transpose()).collect::<io::Result<_>>().map_err(create_write_error)
}

/// A file of a bundle that is in memory. Reading it yields its bytes.
pub struct BundledFile<'a> {
    /// The first frame of the file.
    pub name: &'a [u8],
    frames: VecDeque<&'a [u8]>,
}

impl BundledFile<'_> {
    /// The number of unread bytes.
    pub fn byte_count(&self) -> usize {
        self.frames.iter().map(|frame| frame.len()).sum()
    }
}

impl Read for BundledFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.frames.pop_front_if(|frame| frame.is_empty());
        self.frames.front_mut().map_or(Ok(0), |frame| frame.read(buffer))
    }
}

/// Splits a complete bundle into its files, without copying them.
pub fn split_bundle(mut bundle: &[u8]) -> Result<Vec<BundledFile<'_>>> {
    let mut split_frame = || -> Result<_> {
        let split_result = bundle.split_first_chunk();
        let split_result = split_result.and_then(|(length, remaining_bytes)| {
            remaining_bytes.split_at_checked(u32::from_le_bytes(*length) as usize)
        });
        let (frame, remaining_bytes) =
            split_result.ok_or_else(|| Error::invalid("The bundle of files is truncated."))?;
        bundle = remaining_bytes;
        Ok((!frame.is_empty()).then_some(frame))
    };
    let mut files = Vec::new();
    while let Some(name) = split_frame()? {
        let frames = std::iter::from_fn(|| split_frame().transpose()).collect::<Result<_>>()?;
        files.push(BundledFile { name, frames });
    }
    if bundle.is_empty() { Ok(files) } else { Err(Error::invalid("The bundle of files has data after its end.")) }
}
