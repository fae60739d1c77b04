#include "script/catalog.h"

#include "ds/map.h"

/* A name, and the library or function that has it. */
typedef struct Listing {
    MapEntry name;
    void *item;
} Listing;

typedef struct Catalog {
    Map libraries;
    Map functions; /* by their names in lower case */
    ListNode order;
} Catalog;

static Catalog installed;

/* Libraries wait here until all that came together are known to be good. */
static Catalog staged;

/* Valid until the next call. */
static Slice folded(Slice name) {
    static _Thread_local Buffer lower;
    buffer_reset(&lower);
    char *text = buffer_reserve(&lower, name.length);
    for (size_t i = 0; i < name.length; i++) text[i] = ascii_lower(name.data[i]);
    return (Slice){text, name.length};
}

static Slice key_of(const Function *function) {
    return folded(slice_of(function->routine.name));
}

static void *find(const Map *map, Slice name) {
    const Listing *listing = map_find(map, name);
    return listing ? listing->item : NULL;
}

static Library *first_library(const Catalog *catalog) {
    ListNode *node = list_first(&catalog->order);
    return node ? CONTAINER_OF(node, Library, node) : NULL;
}

/* Returns the first of its functions whose name was taken, or NULL. Either way it is listed. */
static const Function *list_library(Catalog *catalog, Library *library) {
    ((Listing *)map_add(&catalog->libraries, slice_of(library->name), sizeof(Listing)))->item =
        library;
    list_append(&catalog->order, &library->node);
    LIST_FOR_EACH (node, &library->functions) {
        Function *function = CONTAINER_OF(node, Function, node);
        Listing *listing = map_obtain(&catalog->functions, key_of(function), sizeof *listing);
        if (listing->item) return function;
        listing->item = function;
    }
    return NULL;
}

static Library *unlist_library(Catalog *catalog, Library *library) {
    map_delete(&catalog->libraries, map_find(&catalog->libraries, slice_of(library->name)));
    list_remove(&library->node);
    LIST_FOR_EACH (node, &library->functions) {
        Function *function = CONTAINER_OF(node, Function, node);
        Listing *listing = map_find(&catalog->functions, key_of(function));
        if (listing && listing->item == function) map_delete(&catalog->functions, listing);
    }
    return library;
}

static void empty(Catalog *catalog) {
    for (Library *library; (library = first_library(catalog));) {
        library_free(unlist_library(catalog, library));
    }
}

static void account(const Library *library, int64_t sign) {
    gauge_add(GAUGE_FUNCTION_BYTES, sign * (int64_t)library_memory(library));
    gauge_add(GAUGE_LIBRARIES, sign);
    LIST_FOR_EACH (node, &library->functions) gauge_add(GAUGE_FUNCTIONS, sign);
}

static void uninstall(Library *library) {
    account(library, -1);
    library_free(unlist_library(&installed, library));
}

static bool refuse_twin(const Function *function, Buffer *error) {
    buffer_printf(error, "ERR Function %s already exists", function->routine.name);
    return false;
}

static bool stage(Slice source, const Map *taken, Buffer *error) {
    Library *library = library_load(source, taken, error);
    if (!library) return false;
    const Function *twin = list_library(&staged, library);
    if (!twin) return true;
    const Function *original = find(&staged.functions, key_of(twin));
    if (original->library != library) return refuse_twin(twin, error);
    buffer_append(error, S("ERR Function already exists in the library"));
    return false;
}

/* A name may be in use only by a library that is about to be replaced. */
static bool check_staged_names(LibraryPolicy policy, Buffer *error) {
    LIST_FOR_EACH (node, &staged.order) {
        const char *name = CONTAINER_OF(node, Library, node)->name;
        if (policy != LIBRARIES_APPEND || !find(&installed.libraries, slice_of(name))) continue;
        buffer_printf(error, "ERR Library %s already exists", name);
        return false;
    }
    TableWalk walk = map_walk(&staged.functions);
    for (const Listing *listing; (listing = table_next(&walk));) {
        const Function *rival = find(&installed.functions, listing->name.name);
        if (rival && !find(&staged.libraries, slice_of(rival->library->name))) {
            return refuse_twin(listing->item, error);
        }
    }
    return true;
}

static void commit_staged(LibraryPolicy policy) {
    LIST_FOR_EACH (node, &installed.order) {
        Library *library = CONTAINER_OF(node, Library, node);
        if (policy == LIBRARIES_FLUSH || find(&staged.libraries, slice_of(library->name))) {
            uninstall(library);
        }
    }
    for (Library *library; (library = first_library(&staged));) {
        list_library(&installed, unlist_library(&staged, library));
        account(library, 1);
    }
}

/* Installs what is staged, if it is all there and may be. Leaves nothing staged. */
static bool conclude(bool complete, LibraryPolicy policy, Buffer *error) {
    bool stand_alone = policy == LIBRARIES_FLUSH || policy == LIBRARIES_TRY;
    bool good = complete && (stand_alone || check_staged_names(policy, error));
    if (good && policy != LIBRARIES_TRY) commit_staged(policy);
    empty(&staged);
    return good;
}

static bool install(const Slice *sources, size_t count, LibraryPolicy policy, Buffer *error) {
    bool good = true;
    for (size_t i = 0; good && i < count; i++) good = stage(sources[i], &staged.libraries, error);
    return conclude(good, policy, error);
}

static void list_sources(SliceList *sources) {
    LIST_FOR_EACH (node, &installed.order)
        slice_list_append(sources, CONTAINER_OF(node, Library, node)->source);
}

void catalog_init(void) {
    library_hooks = (LibraryHooks){list_sources, install};
}

const Library *catalog_load(Slice source, LibraryPolicy policy, Buffer *error) {
    const Catalog *rivals = policy == LIBRARIES_APPEND ? &installed : &staged;
    if (!conclude(stage(source, &rivals->libraries, error), policy, error)) return NULL;
    return CONTAINER_OF(installed.order.previous, Library, node);
}

bool catalog_delete(Slice name) {
    Library *library = find(&installed.libraries, name);
    if (library) uninstall(library);
    return library != NULL;
}

Function *catalog_find_function(Slice name) {
    return find(&installed.functions, folded(name));
}

const Library *catalog_next(const Library *library) {
    ListNode *node = list_after(&installed.order, library ? &library->node : &installed.order);
    return node ? CONTAINER_OF(node, Library, node) : NULL;
}
