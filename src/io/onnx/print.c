/* protobuf-c packs all but the weights. Those stream from their file, so the three fields around them are put together
 * here: a model's graph, a graph's initializers and a tensor's data. */
#include "io/onnx/constants.h"
#include "io/onnx/messages.h"
#include "io/onnx/onnx.h"
#include "io/wire.h"

enum { GRAPH_FIELD = 7, INITIALIZER_FIELD = 5, DATA_FIELD = 9, HAS_LENGTH = 2 };
/* A chunk stays in the cache. Runtimes map a weight that starts at a multiple of the largest page size. */
enum { CHUNK_ELEMENTS = 1 << 15, PAGE = 1 << 16 };
#define LARGEST_MESSAGE ((uint64_t)INT32_MAX)

static void add_field_head(pt_text *text, int field, uint64_t length) {
    pt_text_append(text, &(uint8_t){(uint8_t)(field << 3 | HAS_LENGTH)}, 1);
    do {
        pt_text_append(text, &(uint8_t){(uint8_t)((length & 0x7f) | (length > 0x7f ? 0x80 : 0))}, 1);
    } while (length >>= 7);
}

static void add_message(pt_text *text, const ProtobufCMessage *message) {
    pt_bytes bytes = pt_wire_pack(text->arena, message);
    pt_text_append(text, bytes.at, bytes.count);
}

/* Bytes of the model's file, and then the elements of a weight: in that file, or in the other after some padding. */
typedef struct piece {
    pt_text head;
    const pt_weight *weight;
    bool is_external;
    size_t padding;
} piece;

typedef struct layout {
    PT_VEC(piece) pieces;
    uint64_t bytes;
} layout;

static piece initializer(pt_arena *arena, const pt_edge *constant, const char *location, uint64_t *offset) {
    piece made = {{.arena = arena}, constant->constant, .is_external = location && !pt_onnx_is_small(constant)};
    Onnx__Tensor *tensor = pt_onnx_tensor_message(arena, constant);
    uint64_t bytes = pt_weight_bytes(made.weight);
    pt_text rest = {.arena = arena};
    if (made.is_external) {
        made.padding = -*offset % PAGE;
        pt_onnx_refer_to_file(arena, tensor, location, *offset + made.padding, bytes);
        *offset += made.padding + bytes;
    }
    add_message(&rest, &tensor->base);
    if (!made.is_external)
        add_field_head(&rest, DATA_FIELD, bytes);
    add_field_head(&made.head, INITIALIZER_FIELD, rest.count + (made.is_external ? 0 : bytes));
    pt_text_append(&made.head, rest.at, rest.count);
    return made;
}

static void add_piece(pt_arena *arena, layout *file, piece next) {
    PT_PUSH(arena, &file->pieces, next);
    file->bytes += next.head.count + (next.weight && !next.is_external ? pt_weight_bytes(next.weight) : 0);
}

static layout lay_out(pt_arena *arena, const pt_onnx *onnx, const char *location) {
    layout file = {0};
    piece graph = {.head.arena = arena};
    uint64_t offset = 0;
    add_piece(arena, &file, graph); /* the start, which tells the length of the rest */
    add_message(&graph.head, &pt_onnx_graph_message(arena, onnx->main)->base);
    add_piece(arena, &file, graph);
    PT_EACH(constant, onnx->constants)
        add_piece(arena, &file, initializer(arena, *constant, location, &offset));
    pt_text *start = &file.pieces.at[0].head;
    add_message(start, &pt_onnx_model_message(arena, onnx->opset)->base);
    add_field_head(start, GRAPH_FIELD, file.bytes);
    file.bytes += start->count;
    return file;
}

bool pt_onnx_needs_data_file(const pt_onnx *onnx) {
    pt_arena *scratch = pt_arena_new(onnx->arena);
    uint64_t bytes = lay_out(scratch, onnx, NULL).bytes;
    pt_arena_free(scratch);
    return bytes > LARGEST_MESSAGE - PAGE; /* readers need a little room beyond the message */
}

static bool write_weight(const piece *each, void *chunk, pt_sink *sink, pt_error *error) {
    const pt_weight *weight = each->weight;
    int64_t size = (int64_t)pt_dtype_size(weight->dtype), total = pt_shape_count(&weight->shape);
    if (!sink->write(sink, memset(chunk, 0, each->padding), each->padding, error))
        return false;
    for (int64_t first = 0; first < total; first += CHUNK_ELEMENTS) {
        int64_t count = PT_MIN(CHUNK_ELEMENTS, total - first);
        pt_weight_read(weight, first, count, chunk);
        if (!sink->write(sink, chunk, (size_t)(count * size), error))
            return false;
    }
    pt_weight_release_pages(weight);
    return true;
}

bool pt_onnx_print(const pt_onnx *onnx, pt_sink *model, pt_sink *data, const char *location, pt_error *error) {
    pt_arena *scratch = pt_arena_new(onnx->arena);
    layout file = lay_out(scratch, onnx, data ? location : NULL);
    void *chunk = PT_ARRAY(scratch, double, CHUNK_ELEMENTS);
    bool done = file.bytes <= LARGEST_MESSAGE || pt_fail(error, "an ONNX file holds at most 2 GB");
    PT_EACH(each, file.pieces)
        done = done && model->write(model, each->head.at, each->head.count, error) &&
               (!each->weight || write_weight(each, chunk, data && each->is_external ? data : model, error));
    pt_arena_free(scratch);
    return done;
}
