// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* V8's objects, its strings, and the names of its functions. */
#include "runtimes/v8/heap.h"

#define MAP_TYPE 12

/* The instance type of a string */
#define FIRST_NOT_STRING 0x80
#define UNCACHED 0x10
#define ONE_BYTE 0x08
#define FORM 0x07
enum form { SEQUENTIAL, CONS, EXTERNAL, SLICED, THIN = 5 };

#define STRING_FIRST 16
#define STRING_SECOND 24
#define MAX_INDIRECTIONS 4
#define MAX_PARTS 32

#define SCRIPT_NAME 16
/* In node 20, what stands between a function and its script while it is being debugged */
#define DEBUG_INFO_SCRIPT 24

#define SCOPE_LOCALS 24
#define SCOPE_TYPE 0xf
#define SCOPE_HAS_CLASS BIT(10)
#define SCOPE_HAS_NAME (BIT(12) | BIT(13))
#define SCOPE_HAS_INFERRED BIT(14)
/* With this many locals, a scope has one table in place of their names. */
#define SCOPE_MANY_LOCALS 75

/*
 * Return the address of an object, which a pointer has with its lowest bit set, or its two
 * lowest if it is weak; or 0.  One that has been moved has its new address in place of a map.
 */
u64 vu_v8_object(const struct vu_v8_reader *r, u64 tagged, u32 *type)
{
	u64 object = tagged & ~3UL, map;

	*type = ~0U;
	if (tagged % 2 == 0 || object % 8)
		return 0;
	map = vu_v8_field(r, object, 0);
	if (map && map % 8 == 0) {
		object = map;
		map = vu_v8_field(r, object, 0);
	}
	if (map % 8 != 1)
		return 0;
	*type = vu_peek_heap(r->w, map - 1 + MAP_TYPE, 2);
	return object;
}

u64 vu_v8_cast(const struct vu_v8_reader *r, u64 tagged, enum vu_v8_type type)
{
	u32 found;
	const u64 object = vu_v8_object(r, tagged, &found);

	return found == r->v8.types[type] ? object : 0;
}

struct vu_v8_string vu_v8_string(const struct vu_v8_reader *r, u64 tagged)
{
	struct vu_v8_string string = { 0 };
	u64 skip = 0;

	for (int i = 0; i < MAX_INDIRECTIONS; i++) {
		u32 type;
		const u64 object = vu_v8_object(r, tagged, &type);
		u32 length;

		if (type >= FIRST_NOT_STRING)
			break;
		length = vu_peek_heap(r->w, object + VU_V8_STRING_LENGTH, 4);
		string.length = i ? string.length : length;
		/* The first part of a concatenation that has not been flattened is too short. */
		if (skip + string.length > length && (type & FORM) != SLICED)
			break;
		if ((type & FORM) == SEQUENTIAL || (type & (FORM | UNCACHED)) == EXTERNAL) {
			string.width = type & ONE_BYTE ? 1 : 2;
			string.start = skip * string.width +
				       (type & FORM ? vu_v8_field(r, object, STRING_SECOND) :
						      object + STRING_FIRST);
			break;
		}
		if ((type & FORM) == EXTERNAL)
			break;
		if ((type & FORM) == SLICED)
			skip += vu_v8_number(r, object, STRING_SECOND);
		tagged = vu_v8_field(r, object, STRING_FIRST);
	}
	return string;
}

/* A ScopeInfo has only the parts that its flags call for. */
static void read_scope(const struct vu_v8_reader *r, u64 scope, struct vu_v8_function *function)
{
	const struct vu_v8_release *release = r->release;
	const u32 flags = vu_peek_heap(r->w, scope + release->scope_flags, 4);
	const u64 locals = vu_v8_number(r, scope, SCOPE_LOCALS);
	u64 at = SCOPE_LOCALS + (release->scope_position ? 24 : 8);

	at += 8 * (((flags & SCOPE_TYPE) == release->module_scope) + locals +
		   (locals < SCOPE_MANY_LOCALS ? locals : 1) + !!(flags & SCOPE_HAS_CLASS));
	function->name = flags & SCOPE_HAS_NAME ? vu_v8_field(r, scope, at) : 0;
	at += flags & SCOPE_HAS_NAME ? 16 : 0;
	function->inferred = flags & SCOPE_HAS_INFERRED ? vu_v8_field(r, scope, at) : 0;
	at += flags & SCOPE_HAS_INFERRED ? 8 : 0;
	function->start = vu_v8_number(r, scope, release->scope_position ?: at);
}

/* Describe the SharedFunctionInfo that @shared points to; false if it is none. */
bool vu_v8_function(const struct vu_v8_reader *r, u64 shared, struct vu_v8_function *function)
{
	u64 script, scope;
	u32 type;

	*function = (struct vu_v8_function){ .shared = vu_v8_cast(r, shared, VU_V8_SHARED) };
	if (!function->shared)
		return false;
	function->name = vu_v8_field(r, function->shared, r->release->shared_name);
	scope = vu_v8_cast(r, function->name, VU_V8_SCOPE);
	if (!scope)
		return true;
	read_scope(r, scope, function);
	script =
		vu_v8_object(r, vu_v8_field(r, function->shared, r->release->shared_script), &type);
	if (script && type != r->v8.types[VU_V8_SCRIPT])
		script = vu_v8_cast(r, vu_v8_field(r, script, DEBUG_INFO_SCRIPT), VU_V8_SCRIPT);
	function->script = script;
	return true;
}

static u32 length_of(const struct vu_v8_reader *r, u64 tagged)
{
	u32 type;
	const u64 object = vu_v8_object(r, tagged, &type);

	return type < FIRST_NOT_STRING ? vu_peek_heap(r->w, object + VU_V8_STRING_LENGTH, 4) : 0;
}

/* The part of a concatenation that begins at character @from */
static struct vu_v8_string part_at(const struct vu_v8_reader *r, u64 tagged, u32 from)
{
	for (int depth = 0; depth < MAX_PARTS; depth++) {
		u32 type, first_length;
		const u64 object = vu_v8_object(r, tagged, &type);

		if (type >= FIRST_NOT_STRING || (type & FORM) != CONS)
			break;
		tagged = vu_v8_field(r, object, STRING_FIRST);
		first_length = length_of(r, tagged);
		if (from >= first_length) {
			from -= first_length;
			tagged = vu_v8_field(r, object, STRING_SECOND);
		}
	}
	return from ? (struct vu_v8_string){ 0 } : vu_v8_string(r, tagged);
}

static u16 add_string(const struct vu_v8_reader *r, u64 key, u64 tagged)
{
	const struct vu_v8_string whole = vu_v8_string(r, tagged);
	const u32 length = length_of(r, tagged);

	if (whole.width == 1)
		return vu_merge_text(r->m, key, whole.start, whole.length, 1);
	vu_text_begin(r->m);
	for (u32 from = 0, i = 0; from < length && from <= VUNWIND_MAX_TEXT; i++) {
		const struct vu_v8_string part = part_at(r, tagged, from);

		if (!part.width || i == MAX_PARTS)
			return VUNWIND_NO_TEXT;
		vu_text_characters(r->m, part.start, part.length, part.width);
		from += part.length;
	}
	return vu_text_end(r->m, key);
}

/* A function that has no name has 0 or an empty string.  It is told from others by its line. */
static u16 add_name(struct vu_v8_reader *r, const struct vu_v8_function *function)
{
	u32 line;

	if (length_of(r, function->name))
		return add_string(r, function->shared, function->name);
	if (function->name % 2 && !vu_v8_string(r, function->name).width)
		return VUNWIND_NO_TEXT;
	if (length_of(r, function->inferred))
		return add_string(r, function->shared, function->inferred);
	line = function->script ? vu_v8_line(r, function->script, function->start) : 0;
	vu_text_begin(r->m);
	vu_text_literal(r->m, line ? "<anonymous@" : "<anonymous");
	if (line)
		vu_text_number(r->m, line);
	vu_text_literal(r->m, ">");
	return vu_text_end(r->m, function->shared);
}

static u16 add_file(const struct vu_v8_reader *r, u64 script)
{
	const u64 name = script ? vu_v8_field(r, script, SCRIPT_NAME) : 0;

	if (!length_of(r, name))
		return vu_merge_literal(r->m, script ? "[eval]" : "[internal]");
	return add_string(r, script, name);
}

/* Add a frame.  Without a position, it has the line at which its function begins. */
bool vu_v8_add(struct vu_v8_reader *r, const struct vu_v8_function *function, u32 position)
{
	u16 name, file;

	if (!vu_merge_recall(r->m, function->shared, &name))
		name = add_name(r, function);
	if (!function->script || !vu_merge_recall(r->m, function->script, &file))
		file = add_file(r, function->script);
	if (position == VU_V8_NO_POSITION)
		position = function->start;
	vu_merge_frame(r->m, name, file,
		       function->script ? vu_v8_line(r, function->script, position) : 0);
	return !r->m->full;
}
