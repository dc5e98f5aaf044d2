//! Reads the nodes or the edges of a GraphML file as rows.

use std::io::{self, BufRead};

use oncilla_storage::Type;
use oncilla_syntax::ast::ElementKind;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::Columns;

/// The columns are `@id`, or `@source` and `@target`, and then the keys by name.
pub(super) struct RowReader<R> {
    reader: Reader<R>,
    buffer: Vec<u8>,
    tag_name: &'static str,
    pub(super) columns: Columns,
    pub(super) is_directed: bool,
    /// The column index for each key id.
    column_indexes: foldhash::HashMap<String, usize>,
    defaults: Vec<String>,
}

enum XmlEvent {
    StartTag(BytesStart<'static>),
    EndTag,
    Text(String),
    Eof,
}

fn create_parse_error(text: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("in GraphML, {text}"))
}

fn get_attribute(tag: &BytesStart<'_>, name: &str) -> io::Result<Option<String>> {
    let xml_attribute = tag.try_get_attribute(name).map_err(create_parse_error)?;
    xml_attribute
        .map(|value| value.normalized_value(XmlVersion::Implicit1_0).map(Into::into).map_err(create_parse_error))
        .transpose()
}

impl<R: BufRead> RowReader<R> {
    /// Reads the key declarations, which precede the graph.
    pub(super) fn new(input: R, kind: ElementKind) -> io::Result<Self> {
        let (tag_name, id_columns) =
            if kind == ElementKind::Vertex { ("node", &["@id"][..]) } else { ("edge", &["@source", "@target"][..]) };
        let mut row_reader = Self {
            reader: Reader::from_reader(input),
            buffer: Vec::new(),
            tag_name,
            columns: id_columns.iter().map(|&name| (name.into(), None)).collect(),
            is_directed: true,
            column_indexes: foldhash::HashMap::default(),
            defaults: vec![String::new(); id_columns.len()],
        };
        row_reader.reader.config_mut().expand_empty_elements = true;
        loop {
            match row_reader.read_event()? {
                XmlEvent::StartTag(tag) if tag.local_name().as_ref() == "key" => row_reader.add_key(&tag)?,
                XmlEvent::StartTag(tag) if tag.local_name().as_ref() == "graph" => {
                    row_reader.is_directed = get_attribute(&tag, "edgedefault")?.as_deref() != Some("undirected");
                    return Ok(row_reader);
                }
                XmlEvent::Eof => return Err(create_parse_error("there is no <graph>")),
                _ => {}
            }
        }
    }

    fn add_key(&mut self, tag: &BytesStart<'_>) -> io::Result<()> {
        let (key_domain, mut default) = (get_attribute(tag, "for")?, String::new());
        self.read_children(|row_reader, child| {
            let text = row_reader.read_text()?;
            default = if child.local_name().as_ref() == "default" { text } else { std::mem::take(&mut default) };
            Ok(())
        })?;
        // A key without a name holds layout data.
        let Some((id, name)) = get_attribute(tag, "id")?.zip(get_attribute(tag, "attr.name")?) else { return Ok(()) };
        let ty = match get_attribute(tag, "attr.type")?.as_deref() {
            _ if key_domain.is_some_and(|key_domain| key_domain != self.tag_name && key_domain != "all") => {
                return Ok(());
            }
            Some("boolean") => Type::Bool,
            Some("int" | "long") => Type::Int,
            Some("float" | "double") => Type::Double,
            _ => Type::Str,
        };
        // networkx declares a name once for each type that its values have.
        let existing_index = self.columns.iter().position(|(column_name, _)| *column_name == name);
        self.column_indexes.insert(id, existing_index.unwrap_or(self.columns.len()));
        match existing_index {
            Some(index) => self.columns[index].1 = None,
            None => {
                self.columns.push((name, Some(ty)));
                self.defaults.push(default);
            }
        }
        Ok(())
    }

    fn read_event(&mut self) -> io::Result<XmlEvent> {
        self.buffer.clear();
        let byte_offset = self.reader.buffer_position();
        let event = self.reader.read_event_into(&mut self.buffer);
        Ok(match event.map_err(|cause| create_parse_error(format_args!("after byte {byte_offset}: {cause}")))? {
            Event::Start(tag) => XmlEvent::StartTag(tag.into_owned()),
            Event::End(_) => XmlEvent::EndTag,
            Event::Text(text) => XmlEvent::Text(text.xml10_content().into()),
            Event::CData(text) => XmlEvent::Text(text.xml10_content().into()),
            Event::GeneralRef(name) => XmlEvent::Text(
                quick_xml::escape::unescape(&format!("&{};", &*name)).map_err(create_parse_error)?.into(),
            ),
            Event::Eof => XmlEvent::Eof,
            _ => XmlEvent::Text(String::new()),
        })
    }

    /// Reads the text up to the end tag of the current element.
    fn read_text(&mut self) -> io::Result<String> {
        let (mut text, mut depth) = (String::new(), 1);
        while depth > 0 {
            match self.read_event()? {
                XmlEvent::StartTag(_) => depth += 1,
                XmlEvent::EndTag => depth -= 1,
                XmlEvent::Text(fragment) => text += &fragment,
                XmlEvent::Eof => return Err(create_parse_error("the file is truncated")),
            }
        }
        Ok(text)
    }

    /// Calls `read_child` on each child of the current element. It must consume the child's end tag.
    fn read_children(
        &mut self,
        mut read_child: impl FnMut(&mut Self, BytesStart<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        loop {
            match self.read_event()? {
                XmlEvent::StartTag(child) => read_child(self, child)?,
                XmlEvent::EndTag => return Ok(()),
                XmlEvent::Text(_) => {}
                XmlEvent::Eof => return Err(create_parse_error("the file is truncated")),
            }
        }
    }

    fn read_row(&mut self, tag: &BytesStart<'_>) -> io::Result<Vec<String>> {
        if get_attribute(tag, "directed")?.is_some_and(|flag| (flag == "true") != self.is_directed) {
            return Err(create_parse_error(
                "directed and undirected edges are mixed, which one edge type cannot represent",
            ));
        }
        let mut row = self.defaults.clone();
        for (cell, (name, _)) in row.iter_mut().zip(&self.columns).take(if self.tag_name == "node" { 1 } else { 2 }) {
            *cell = get_attribute(tag, &name[1..])?.unwrap_or_default();
        }
        self.read_children(|row_reader, child| {
            if child.local_name().as_ref() == "graph" {
                return Err(create_parse_error("a node contains a nested graph, which cannot be loaded"));
            }
            let (column, text) = (
                get_attribute(&child, "key")?.and_then(|id| row_reader.column_indexes.get(&id).copied()),
                row_reader.read_text()?,
            );
            if let Some(column) = column {
                row[column] = text;
            }
            Ok(())
        })?;
        Ok(row)
    }

    fn read_next_row(&mut self) -> io::Result<Option<Vec<String>>> {
        while !self.tag_name.is_empty() {
            match self.read_event()? {
                XmlEvent::StartTag(tag) if tag.local_name().as_ref() == self.tag_name => {
                    return self.read_row(&tag).map(Some);
                }
                XmlEvent::StartTag(tag) if tag.local_name().as_ref() == "hyperedge" => {
                    return Err(create_parse_error("a hyperedge cannot be loaded"));
                }
                XmlEvent::StartTag(_) => drop(self.read_text()?),
                XmlEvent::Text(_) => {}
                XmlEvent::EndTag => self.read_trailer()?,
                XmlEvent::Eof => return Err(create_parse_error("the file is truncated")),
            }
        }
        Ok(None)
    }

    /// Reads the elements after the graph, and fails on a second graph.
    fn read_trailer(&mut self) -> io::Result<()> {
        self.tag_name = "";
        self.read_children(|row_reader, child| match child.local_name().as_ref() {
            "graph" => Err(create_parse_error("only one graph per file can be loaded")),
            _ => row_reader.read_text().map(drop),
        })
    }
}

impl<R: BufRead> Iterator for RowReader<R> {
    type Item = io::Result<Vec<String>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_next_row().transpose()
    }
}
