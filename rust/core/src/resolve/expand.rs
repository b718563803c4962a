//! Finds every node's id, with matrices and subgraphs written out. No body is read yet.

use super::matrix::{Files, Matrix};
use super::needs::Need;
use super::reader::Reader;
use super::scope::Scope;
use super::subgraphs::Subgraphs;
use super::{needs, params};
use crate::findings::{Code, Problem, quote};
use crate::language::data::Data;
use crate::language::template;
use crate::plumbing::limits;
use crate::plumbing::pages;
use crate::plumbing::parallel::{self, NODE_GRAIN};
use crate::plumbing::scan::any_byte;
use crate::plumbing::table::{Map, Set, Texts};
use crate::source::{Place, Tree, Value};
use crate::structure::nodes::{ListedAxis, NodeId, normalize};

/// No scope, matrix, barrier or body.
pub(crate) const NONE: u32 = u32::MAX;

/// Where one node comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    /// Of the id.
    pub place: Place,
    /// The index in the tree of the node's keys.
    pub body: u32,
    pub scope: u32,
    pub matrix: u32,
    pub copy: u32,
    pub barrier: u32,
}

impl Site {
    pub fn at(place: Place, body: u32, scope: u32) -> Self {
        Self { place, body, scope, matrix: NONE, copy: 0, barrier: NONE }
    }
}

/// The node that stands for a whole instance, or for all the copies of a matrix.
#[derive(Debug, Default)]
pub(crate) struct Barrier {
    pub sites: Vec<u32>,
    /// A scope with its preconditions, if some of the sites may be skipped while the whole succeeds.
    pub guard: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Expansion<'t> {
    /// In NFC, one for each site.
    pub ids: Texts,
    pub sites: Vec<Site>,
    pub spellings: Vec<(u32, String)>,
    pub scopes: Vec<Scope<'t>>,
    pub matrices: Vec<Matrix<'t>>,
    pub barriers: Vec<Barrier>,
    /// Matrices and instances that could not be written out. A finding says why.
    pub broken: Set<String>,
    /// Sites that are no node, but whose keys are checked all the same.
    pub spare: Vec<(String, Site)>,
    pub problems: Vec<Problem>,
    is_full: bool,
}

pub(crate) struct Expander<'e, 't> {
    pub tree: &'t Tree<'t>,
    pub top: &'e Scope<'t>,
    pub subgraphs: &'e Subgraphs<'t>,
    pub files: Option<&'e dyn Files>,
}

/// What an entry becomes. Floats, since they never overflow and are exact far past the limits.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: f64,
    /// Of the ids, of the definitions as they are written, and of the instances' parameters.
    bytes: f64,
    /// As they are written.
    edges: f64,
}

impl Size {
    fn plus(self, other: Size) -> Size {
        Size { nodes: self.nodes + other.nodes, bytes: self.bytes + other.bytes, edges: self.edges + other.edges }
    }

    fn is_too_large(self) -> bool {
        self.nodes > limits::NODES as f64 || self.bytes > limits::BYTES as f64 || self.edges > limits::EDGES as f64
    }
}

/// The size of an instance depends on nothing but the lengths of the lists and texts that it is given.
type Sizes = Map<(usize, Vec<(usize, usize)>), Size>;

impl<'t> Expander<'_, 't> {
    /// With `are_lists`, each entry of `nodes` is only what the node needs.
    pub fn expand(&self, nodes: Value<'t>, are_lists: bool) -> Result<Expansion<'t>, Box<Problem>> {
        let mut entries = pages::with_room(nodes.count());
        entries.extend(nodes.entries().map(|(key, body)| (key.index(), body.index())));
        let entry = |&(key, body): &(u32, u32)| (self.tree.value(key), self.tree.value(body));
        let (mut parts, compound): (Vec<_>, Vec<_>) =
            parallel::map(parallel::split(entries.len(), NODE_GRAIN), |range| {
                let mut part = Expansion::default();
                let mut compound = Vec::new();
                part.sites.reserve(if range.start == 0 { entries.len() } else { range.len() });
                pages::populate(&part.sites.spare_capacity_mut()[..range.len()]);
                for (key, body) in entries[range].iter().map(entry) {
                    if !are_lists && body.entries().any(|(key, _)| key.is("use") || key.is("matrix")) {
                        compound.push((key, body));
                    } else {
                        part.push(key.text(), Site::at(key.place(), body.index(), NONE));
                    }
                }
                (part, compound)
            })
            .into_iter()
            .unzip();
        let compound = compound.concat();
        let mut total = Size { nodes: (entries.len() - compound.len()) as f64, ..Size::default() };
        let mut sizes = Sizes::default();
        for &(key, body) in &compound {
            total = total.plus(self.size(key, body, self.top, &mut sizes));
            if total.is_too_large() {
                return Err(too_many(key.place()));
            }
        }
        let grain = (compound.len() * NODE_GRAIN / (total.nodes as usize + 1)).max(1);
        parts.extend(parallel::map(parallel::split(compound.len(), grain), |range| {
            let mut part = Expansion::default();
            for &(key, body) in &compound[range] {
                self.node(&mut part, key, body, NONE);
            }
            part
        }));
        let mut parts = parts.into_iter();
        let mut all = parts.next().unwrap_or_default();
        parts.for_each(|part| all.append(part));
        self.add_unused(&mut all, &sizes);
        if all.is_full || all.sites.len() as u64 > limits::NODES { Err(too_many(nodes.place())) } else { Ok(all) }
    }

    /// What an entry becomes, found without making it.
    fn size(&self, key: Value<'t>, body: Value<'t>, scope: &Scope<'t>, sizes: &mut Sizes) -> Size {
        const ONE: Size = Size { nodes: 1.0, bytes: 0.0, edges: 0.0 };
        let mut unheard = Vec::new();
        let mut reader = Reader::new(&mut unheard, scope);
        let matrix = body.get("matrix").map(|matrix| Matrix::read(&mut reader, matrix, self.files));
        let mut reader = Reader { copy: matrix.as_ref().map(|matrix| (matrix, 0)), ..reader };
        let kept = body.entries().filter(|(key, _)| !key.is("needs") && !key.is("matrix"));
        let mut each = Size { bytes: kept.map(|(_, value)| value.text_bytes()).sum::<usize>() as f64, ..ONE };
        if let Some(number) = body.get("use").and_then(|name| self.subgraphs.find(&mut reader, name)) {
            let subgraph = &self.subgraphs.all[number];
            let params = params::bind_with(&mut reader, &subgraph.params, body.get("with"), 0);
            let memo = (number, params.iter().map(|param| lengths(&param.1)).collect::<Vec<_>>());
            each = sizes.get(&memo).copied().unwrap_or_else(|| {
                let held = memo.1.iter().map(|(items, bytes)| items * size_of::<Data>() + bytes).sum::<usize>();
                let mut size = Size { bytes: held as f64, ..ONE };
                let inner = Scope { params, ..Scope::default() };
                for &(key, body) in &subgraph.nodes {
                    if !size.is_too_large() {
                        size = size.plus(self.size(key, body, &inner, sizes));
                    }
                }
                sizes.insert(memo, size);
                size
            });
        }
        each.edges += (each.nodes - 1.0).max(1.0) * body.get("needs").map_or(0, |needs| needs.items().count()) as f64;
        let (copies, suffix) =
            matrix.as_ref().map_or((1.0, 0.0), |matrix| (matrix.size() as f64, matrix.mean_suffix()));
        let bytes = each.bytes + each.nodes * (key.text().len() as f64 + suffix);
        let nodes = copies * each.nodes + f64::from(matrix.is_some());
        Size { nodes, bytes: copies * bytes, edges: copies * each.edges }
    }

    /// Writes out one entry, and returns the site that bears its id.
    fn node(&self, out: &mut Expansion<'t>, key: Value<'t>, body: Value<'t>, scope: u32) -> Option<u32> {
        let mut id = out.scope(scope, self.top).member(key.text());
        let site = Site::at(key.place(), body.index(), scope);
        let Some(matrix) = body.get("matrix") else { return self.single(out, &id, site) };
        let matrix = Matrix::read(&mut out.reader(site, &id, self.top), matrix, self.files);
        let is_known = matrix.is_known();
        let size = matrix.size();
        let bare = id.len();
        let number = out.matrices.len() as u32;
        out.matrices.push(matrix);
        if !is_known {
            out.broken.insert(id.clone());
            return self.single(out, &id, Site { matrix: number, ..site });
        }
        let mut sites = Vec::new();
        for copy in 0..size.min(limits::NODES + 1) as u32 {
            if out.is_full {
                return None;
            }
            out.matrices[number as usize].write_suffix(copy, &mut id);
            sites.extend(self.single(out, &id, Site { matrix: number, copy, ..site }));
            id.truncate(bare);
        }
        let guard = Self::guard_of_copies(body, out.scope(scope, self.top)).map(|guard| {
            out.scopes.push(guard);
            out.scopes.len() as u32 - 1
        });
        out.push_barrier(&id, Site { body: NONE, ..site }, Barrier { sites, guard })
    }

    /// If `when` differs from copy to copy, some are always skipped. The matrix as a whole then
    /// succeeds if its branches did, and no copy failed.
    fn guard_of_copies(body: Value<'t>, outer: &Scope<'t>) -> Option<Scope<'t>> {
        let needs = body.get("needs")?;
        let varies = |value: Value| value.items().chain([value]).any(|text| template::reads_matrix(text.text()));
        let mut edges = needs.items().chain([needs]).filter(|edge| edge.get("when").is_some_and(varies)).peekable();
        edges.peek()?;
        let branches = edges.filter_map(|edge| edge.get("node"));
        let own =
            branches.filter(|name| body.get("trigger").is_none() && !template::is_template(name.text())).map(|name| {
                Need { name: outer.qualify(name.text().into()), place: name.place(), terms: None }.into_precondition()
            });
        Some(Scope { preconditions: outer.preconditions.iter().cloned().chain(own).collect(), ..Scope::default() })
    }

    fn single(&self, out: &mut Expansion<'t>, id: &str, site: Site) -> Option<u32> {
        let body = self.tree.value(site.body);
        let Some(name) = body.get("use") else { return out.push(id, site) };
        let Some((number, inner)) = self.enter(&mut out.reader(site, id, self.top), body, name) else {
            out.broken.insert(id.into());
            return out.push_barrier(id, site, Barrier::default());
        };
        let subgraph = &self.subgraphs.all[number];
        let scope = out.scopes.len() as u32;
        out.scopes.push(inner);
        let mut sites = Vec::with_capacity(subgraph.nodes.len());
        for &(key, body) in &subgraph.nodes {
            if out.is_full {
                return None;
            }
            sites.extend(self.node(out, key, body, scope));
        }
        let guard = (subgraph.has_branch || sites.is_empty()).then_some(scope);
        out.push_barrier(id, site, Barrier { sites, guard })
    }

    /// The subgraph of an instance, and the scope of its members.
    fn enter(&self, reader: &mut Reader<'_, 't>, body: Value<'t>, name: Value<'t>) -> Option<(usize, Scope<'t>)> {
        let outer = reader.scope;
        let mut own = Vec::new();
        reader.is_in_needs = true;
        body.get("needs").into_iter().for_each(|value| needs::read(reader, value, &|_| false, &mut own));
        reader.is_in_needs = false;
        let number = self.subgraphs.find(reader, name)?;
        let subgraph = &self.subgraphs.all[number];
        let tags = body.get("tags").map(|tags| reader.texts(tags, "tags", |_| None));
        let inner = Scope {
            prefix: [reader.node, "/"].concat(),
            params: params::bind_with(reader, &subgraph.params, body.get("with"), name.place()),
            members: Some(subgraph.members.clone()),
            uses: [name.place()].into_iter().chain(outer.uses.iter().copied().take(2)).collect(),
            preconditions: outer
                .preconditions
                .iter()
                .cloned()
                .chain(own.into_iter().map(Need::into_precondition))
                .collect(),
            tags: outer.tags.iter().cloned().chain(tags.into_iter().flatten()).collect(),
            is_declaring: false,
        };
        Some((number, inner))
    }

    /// A subgraph that nothing uses is still checked, with parameters that stand for anything.
    fn add_unused(&self, out: &mut Expansion<'t>, sizes: &Sizes) {
        let mut is_used = vec![false; self.subgraphs.all.len()];
        sizes.keys().for_each(|key| is_used[key.0] = true);
        for (subgraph, _) in self.subgraphs.all.iter().zip(is_used).filter(|(_, is_used)| !is_used) {
            let prefix = [subgraph.name.text(), "/"].concat();
            let params = subgraph.params.iter().map(|param| (param.0, Data::Unknown)).collect();
            out.scopes.push(Scope { prefix, params, members: Some(subgraph.members.clone()), ..Scope::default() });
            for &(key, body) in &subgraph.nodes {
                let id = out.scopes[out.scopes.len() - 1].member(key.text());
                let mut site = Site::at(key.place(), body.index(), out.scopes.len() as u32 - 1);
                if let Some(matrix) = body.get("matrix") {
                    let matrix = Matrix::read(&mut out.reader(site, &id, self.top), matrix, self.files);
                    site.matrix = out.matrices.len() as u32;
                    out.matrices.push(matrix);
                }
                if let Some(name) = body.get("use") {
                    self.enter(&mut out.reader(site, &id, self.top), body, name);
                }
                out.spare.push((id, site));
            }
        }
    }
}

impl<'t> Expansion<'t> {
    pub fn scope<'a>(&'a self, scope: u32, top: &'a Scope<'t>) -> &'a Scope<'t> {
        self.scopes.get(scope as usize).unwrap_or(top)
    }

    fn reader<'c>(&'c mut self, site: Site, node: &'c str, top: &'c Scope<'t>) -> Reader<'c, 't> {
        let copy = self.matrices.get(site.matrix as usize).map(|matrix| (matrix, site.copy));
        let scope = self.scopes.get(site.scope as usize).unwrap_or(top);
        Reader { copy, node, ..Reader::new(&mut self.problems, scope) }
    }

    pub fn listed_axes(&self, site_nodes: &[NodeId]) -> Vec<ListedAxis> {
        let mut axes = Vec::new();
        let sites = if self.matrices.is_empty() { &[] } else { &self.sites[..] };
        for (site, &node) in sites.iter().zip(site_nodes).filter(|(site, node)| site.body == NONE && **node != NONE) {
            let copy = self.barriers.get(site.barrier as usize).and_then(|barrier| barrier.sites.first());
            if let Some(&copy) = copy {
                axes.extend(self.matrices[self.sites[copy as usize].matrix as usize].listed_axes(node));
            }
        }
        axes
    }

    /// Adds a node, unless its id can't be one.
    #[inline]
    pub fn push(&mut self, id: &str, site: Site) -> Option<u32> {
        let number = self.sites.len() as u32;
        self.is_full |= u64::from(number) > limits::NODES || self.ids.joined().len() + id.len() * 3 > limits::BYTES;
        if self.is_full {
            return None;
        }
        if !id.is_empty() && !any_byte(id, |byte| !(b' '..=b'~').contains(&byte)) {
            self.ids.push(id);
        } else if id.is_empty() || id.contains(char::is_control) {
            let message = if id.is_empty() {
                "an id can't be empty".into()
            } else {
                format!("the id {} holds a control character", quote(id))
            };
            self.problems.push(
                Problem::new(Code::InvalidValue, message).at(site.place).help("name the node with printable text"),
            );
            self.broken.insert(id.into());
            return None;
        } else {
            let normal = normalize(id);
            self.spellings.extend((normal != id).then(|| (number, id.into())));
            self.ids.push(&normal);
        }
        self.sites.push(site);
        Some(number)
    }

    /// What only the reading of bodies needs. It is many small allocations, which take a while to free.
    pub fn take_spent(&mut self) -> impl Send + use<'t> {
        let keep_uses = |scope: &mut Scope<'t>| Scope { uses: std::mem::take(&mut scope.uses), ..Scope::default() };
        let kept = self.scopes.iter_mut().map(keep_uses).collect();
        (
            std::mem::replace(&mut self.scopes, kept),
            std::mem::take(&mut self.matrices),
            std::mem::take(&mut self.barriers),
        )
    }

    fn push_barrier(&mut self, id: &str, site: Site, barrier: Barrier) -> Option<u32> {
        self.barriers.push(barrier);
        self.push(id, Site { barrier: self.barriers.len() as u32 - 1, ..site })
    }

    fn append(&mut self, mut other: Self) {
        self.is_full |= other.is_full || self.ids.joined().len() + other.ids.joined().len() > limits::BYTES;
        if self.is_full {
            return;
        }
        let [sites, scopes, matrices, barriers] =
            [self.sites.len(), self.scopes.len(), self.matrices.len(), self.barriers.len()].map(|count| count as u32);
        self.ids.append(&other.ids);
        pages::reserve(&mut self.sites, other.sites.len());
        // `NONE` is the greatest number, so it stays `NONE`.
        self.sites.extend(other.sites.iter().map(|site| Site {
            scope: site.scope.saturating_add(scopes),
            matrix: site.matrix.saturating_add(matrices),
            barrier: site.barrier.saturating_add(barriers),
            ..*site
        }));
        for barrier in &mut other.barriers {
            barrier.sites.iter_mut().for_each(|site| *site += sites);
            barrier.guard = barrier.guard.map(|scope| scope + scopes);
        }
        self.spellings.extend(other.spellings.into_iter().map(|(site, spelling)| (site + sites, spelling)));
        self.scopes.append(&mut other.scopes);
        self.matrices.append(&mut other.matrices);
        self.barriers.append(&mut other.barriers);
        self.broken.extend(other.broken);
        self.problems.append(&mut other.problems);
    }
}

/// A parameter's items, and the bytes of its texts.
fn lengths(value: &Data) -> (usize, usize) {
    match value {
        Data::List(items) => (items.len(), items.iter().map(|item| lengths(item).1).sum()),
        Data::Template(text) => (0, text.len()),
        scalar => (0, scalar.text().map_or(0, str::len)),
    }
}

fn too_many(place: Place) -> Box<Problem> {
    let nodes = limits::NODES;
    let edges = limits::EDGES;
    let message = format!("the graph expands to more than {nodes} nodes, {edges} edges or 4 GiB");
    Box::new(
        Problem::new(Code::LimitExceeded, message)
            .at(place)
            .help("use smaller matrices, or fewer subgraphs inside subgraphs"),
    )
}
